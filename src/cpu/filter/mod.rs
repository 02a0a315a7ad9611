//! `cudafftfilter` on the CPU.

mod lines;
mod samples;
mod spectrum;
mod tiles;
mod whole_frame;

use std::sync::Mutex;

use rustfft::FftPlanner;

use self::lines::{Transforms, Workspace};
use self::samples::{Reader, Writer};
use crate::filter::peaks::{Candidate, Search};
use crate::filter::table::{Grid, Table};
use crate::filter::view::{Drawing, Subject};
use crate::filter::{Level, Method, Plan, Response};
use crate::frame::{HostInput, HostOutput, VideoLayout};
use crate::workers;

/// Keeps FFT plans, response tables and scratch memory from frame to frame.
pub struct Engine {
    planner: FftPlanner<f32>,
    /// One for each pass.
    tables: Vec<((Response, Grid), Table)>,
    workspaces: Mutex<Vec<Workspace>>,
}

impl Default for Engine {
    fn default() -> Self {
        Self { planner: FftPlanner::new(), tables: Vec::new(), workspaces: Mutex::default() }
    }
}

impl Engine {
    pub fn filter(&mut self, plan: &Plan, input: &HostInput, output: &mut HostOutput) {
        workers::COMPUTE.run(|| {
            let layout = &plan.layout;
            copy_planes(layout, &plan.copied_planes, input, output);
            let mut sums = [0; 3];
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
                    let level =
                        |level: &Level| level.constant + level.sum_weight * sums[component] as f32;
                    let reader = Reader::new(layout, &pass.group, component, input);
                    let writer =
                        Writer::new(layout, &pass.group, component, output, level(&pass.bias));
                    match &pass.method {
                        Method::Tiles(tiling) => {
                            tiles::mirrored(&transforms, table, tiling, &reader, writer)
                        }
                        Method::FadedTiles { tiling, border, mean } => tiles::faded(
                            &transforms,
                            table,
                            tiling,
                            border,
                            level(mean),
                            &reader,
                            writer,
                        ),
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
