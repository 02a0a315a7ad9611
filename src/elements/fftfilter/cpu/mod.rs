//! `cudafftfilter` on the CPU.

mod lines;
mod samples;
mod spectrum;
mod tiles;
mod whole_frame;

use std::sync::Mutex;

use fft_plans::SinglePlanner;

use self::lines::{Transforms, Workspace};
use self::samples::{Reader, Writer};
use crate::elements::fftfilter::plan::peaks::{Candidate, Search};
use crate::elements::fftfilter::plan::table::{Grid, Table};
use crate::elements::fftfilter::plan::view::{Drawing, Subject};
use crate::elements::fftfilter::plan::{Method, Plan, Response};
use crate::kernels::common::MOST_COMPONENTS;
use crate::layout::{HostInput, HostOutput, VideoLayout};
use crate::workers;

/// Keeps FFT plans, response tables and scratch memory from frame to frame.
#[derive(Default)]
pub struct Engine {
    planner: SinglePlanner,
    /// One for each pass.
    tables: Vec<((Response, Grid), Table)>,
    workspaces: Mutex<Vec<Workspace>>,
    bordered: Vec<u8>,
}

impl Engine {
    pub fn filter(&mut self, plan: &Plan, input: &HostInput, output: &mut HostOutput) {
        workers::COMPUTE.run(|| {
            let layout = &plan.layout;
            copy_planes(layout, &plan.copied_planes, input, output);
            let mut sums = [0; MOST_COMPONENTS];
            for group in plan.summed_groups() {
                for component in group.components.clone() {
                    sums[component] = Reader::new(layout, &group, component, input).sum();
                }
            }

            for (index, pass) in plan.passes.iter().enumerate() {
                self.update_table(index, &plan.response, &pass.grid);
                let table = &self.tables[index].1;
                let transforms =
                    Transforms::new(&mut self.planner, pass.line_lengths(), &self.workspaces);
                for component in pass.group.components.clone() {
                    let bias = pass.bias.constant + pass.bias.sum_weight * sums[component] as f32;
                    let reader = Reader::new(layout, &pass.group, component, input);
                    let writer = Writer::new(layout, &pass.group, component, output, bias);
                    match &pass.method {
                        Method::Tiles(tiling) => {
                            tiles::filter(&transforms, table, tiling, &reader, [0; 2], writer)
                        }
                        Method::BorderedTiles { tiling, border } => {
                            let bordered = tiles::with_border(&reader, border, &mut self.bordered);
                            tiles::filter(
                                &transforms,
                                table,
                                tiling,
                                &bordered,
                                border.size,
                                writer,
                            )
                        }
                        Method::WholeFrame | Method::WholeFrameByChirps => {
                            whole_frame::filter(&transforms, table, &reader, writer)
                        }
                    }
                }
            }
        });
    }

    pub fn search(&mut self, search: &Search, input: &HostInput) -> Vec<Candidate> {
        workers::COMPUTE.run(|| {
            let transforms =
                Transforms::new(&mut self.planner, search.analysis.size, &self.workspaces);
            spectrum::candidates(search, &spectrum::power(&transforms, &search.analysis, input))
        })
    }

    pub fn draw(&mut self, drawing: &Drawing, input: &HostInput, output: &mut HostOutput) {
        workers::COMPUTE.run(|| {
            copy_planes(&drawing.layout, &drawing.copied_planes, input, output);
            match &drawing.subject {
                Subject::Spectrum(analysis) => {
                    let transforms =
                        Transforms::new(&mut self.planner, analysis.size, &self.workspaces);
                    spectrum::paint(
                        drawing,
                        &spectrum::power(&transforms, analysis, input),
                        output,
                    );
                }
                Subject::Response(response, grid) => {
                    self.update_table(0, response, grid);
                    spectrum::paint(drawing, &self.tables[0].1, output);
                }
            }
        });
    }

    fn update_table(&mut self, index: usize, response: &Response, grid: &Grid) {
        let origin = (response.clone(), *grid);
        if self.tables.get(index).is_none_or(|(made_from, _)| *made_from != origin) {
            self.tables.truncate(index);
            self.tables.push((origin, Table::new(response, grid)));
        }
    }
}

fn copy_planes(layout: &VideoLayout, planes: &[usize], input: &HostInput, output: &mut HostOutput) {
    for &plane in planes {
        let (from, to, bytes) = (&input[plane], &mut output[plane], layout.planes[plane].row_bytes);
        for (from, to) in from.data.chunks(from.stride).zip(to.data.chunks_mut(to.stride)) {
            to[..bytes].copy_from_slice(&from[..bytes]);
        }
    }
}
