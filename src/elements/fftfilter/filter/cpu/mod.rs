//! `cudafftfilter` on the CPU.

mod correction;
mod deblur;
mod direct;
mod gate;
mod real;
mod samples;
mod spectrum;
mod tiles;
mod transforms;
mod whole_frame;

use std::sync::Mutex;

use fft_plans::SinglePlanner;
use rustfft::num_complex::Complex32;

pub use self::correction::is_at_limit;
pub use self::real::continue_round;
pub use self::samples::Reader;
use self::samples::Writer;
pub use self::spectrum::{add_levels, power_of};
pub use self::transforms::Transforms;
use self::transforms::Workspace;
use super::plan::{
    self, Analysis, Correction, Drawing, Grid, MAX_PSF_SIDE, Method, Pass, Plan, Preparation,
    Response, Subject, Table, Tiling,
};
use crate::kernels::common::MOST_COMPONENTS;
use crate::kernels::fftfilter::MOST_PASSES;
use crate::layout::{HostInput, HostOutput, Plane, VideoLayout, copy_rows, packed_bytes};
use crate::workers;

/// Keeps FFT plans, response tables and scratch memory from frame to frame.
#[derive(Default)]
pub struct Engine {
    planner: SinglePlanner,
    /// For progressive frames and interlaced ones: one for each pass.
    tables: [[ResponseTable; MOST_PASSES]; 2],
    shifts: whole_frame::Shifts,
    workspaces: Mutex<Vec<Workspace>>,
    bordered: Vec<u8>,
    /// The planes of a frame between its preparation and its filter.
    prepared: Vec<Vec<u8>>,
    deblurrer: deblur::Deblurrer,
}

#[derive(Default)]
struct ResponseTable(Option<((Response, Grid), Table)>);

impl ResponseTable {
    fn get(&mut self, response: &Response, grid: &Grid) -> &Table {
        let origin = (response.clone(), *grid);
        self.0.take_if(|(made_from, _)| *made_from != origin);
        &self.0.get_or_insert_with(|| (origin, Table::new(response, grid))).1
    }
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

            let gate = plan.gate.as_ref().map(|gate| (gate, gate::openness(layout, gate, input)));
            for (pass, table) in
                plan.passes.iter().zip(&mut self.tables[usize::from(plan.is_interlaced)])
            {
                for component in pass.group.components.clone() {
                    let bias = pass.bias.constant + pass.bias.sum_weight * sums[component] as f32;
                    let reader = Reader::new(layout, &pass.group, component, input);
                    let writer = Writer::new(layout, &pass.group, component, output, bias);
                    let table = pass.grid().map(|grid| table.get(&plan.response, &grid));
                    let mut transforms =
                        |size| Transforms::new(&mut self.planner, size, &self.workspaces);
                    match (&pass.method, table) {
                        (Method::Direct(taps), _) => direct::filter(taps, &reader, writer),
                        (Method::Transform { tiling, border }, Some(table)) => {
                            let ffts = transforms(tiling.size());
                            match border {
                                _ if tiling.is_whole() => whole_frame::filter(
                                    &ffts,
                                    &mut self.shifts,
                                    table,
                                    &reader,
                                    writer,
                                ),
                                None => {
                                    tiles::filter(&ffts, table, tiling, &reader, [0; 2], writer)
                                }
                                Some(border) => {
                                    let bordered =
                                        tiles::with_border(&reader, border, &mut self.bordered);
                                    tiles::filter(
                                        &ffts,
                                        table,
                                        tiling,
                                        &bordered,
                                        border.size,
                                        writer,
                                    )
                                }
                            }
                        }
                        (_, None) => unreachable!("every method that transforms has a grid"),
                    }
                    if let Some((gate, openness)) = &gate {
                        let writer = Writer::new(layout, &pass.group, component, output, bias);
                        let gain = plan.response.at_zero() as f32;
                        gate::apply(gate, openness, &pass.group, gain, &reader, writer);
                    }
                }
            }
        });
    }

    pub fn filter_after(
        &mut self,
        preparation: &Preparation,
        plan: &Plan,
        input: &HostInput,
        output: &mut HostOutput,
    ) {
        let layout = &plan.layout;
        let prepare = |engine: &mut Self, output: &mut HostOutput| {
            copy_planes(layout, preparation.copied_planes(), input, output);
            match preparation {
                Preparation::Lines(Correction { lines, .. }) => {
                    lines.iter().for_each(|lines| correction::correct(layout, lines, input, output))
                }
                Preparation::Deblur(deblurring) => {
                    deblur::deblur(engine, layout, deblurring, input, output)
                }
            }
        };
        if plan.passes.is_empty() {
            return workers::COMPUTE.run(|| prepare(self, output));
        }
        let mut memory = std::mem::take(&mut self.prepared);
        memory.resize(layout.planes.len(), Vec::new());
        let mut planes = Vec::new();
        for (bytes, shape) in memory.iter_mut().zip(&layout.planes) {
            bytes.resize(shape.bytes(), 0);
            planes.push(Plane { data: &mut bytes[..], stride: shape.row_bytes });
        }
        workers::COMPUTE.run(|| prepare(self, &mut planes));
        let planes: Vec<_> =
            planes.iter().map(|plane| Plane { data: &*plane.data, stride: plane.stride }).collect();
        self.filter(plan, &planes, output);
        self.prepared = memory;
    }

    pub fn transforms(&mut self, size: [usize; 2]) -> Transforms<'_> {
        Transforms::new(&mut self.planner, size, &self.workspaces)
    }

    fn power(&mut self, analysis: &Analysis, input: &HostInput) -> Table {
        let transforms = self.transforms(analysis.size);
        workers::COMPUTE.run(|| spectrum::power(&transforms, analysis, input))
    }

    pub fn draw(&mut self, drawing: &Drawing, input: &HostInput, output: &mut HostOutput) {
        workers::COMPUTE.run(|| {
            copy_planes(&drawing.layout, &drawing.copied_planes, input, output);
            match &drawing.subject {
                Subject::Spectrum(analysis) => {
                    spectrum::paint(drawing, &self.power(analysis, input), output)
                }
                Subject::Response(response, grid) => {
                    spectrum::paint(drawing, self.tables[0][0].get(response, grid), output)
                }
            }
        });
    }
}

/// At most, with the rows of a PSF that are transformed on the way.
pub fn bytes_for_table(grid: &Grid) -> usize {
    (grid.entries() + 2 * MAX_PSF_SIDE * grid.period[0] * grid.step[0]) * size_of::<Complex32>()
}

/// Two arrays for the transform, and the powers.
pub fn bytes_to_analyse(analysis: &Analysis) -> usize {
    analysis.size[0] * analysis.size[1] * 3 * size_of::<Complex32>()
}

/// At most: every pass's table, and the scratch memory of the largest.
pub fn bytes_to_filter(plan: &Plan, preparation: Option<&Preparation>) -> usize {
    let scratch = |pass: &Pass| {
        let samples = pass.group.width * pass.group.height;
        let of_tiles = |tiling: &Tiling| {
            let at_once = workers::COMPUTE.threads().min(tiling.x.count * tiling.steps_down());
            at_once * 2 * tiling.points() * size_of::<Complex32>()
        };
        match &pass.method {
            Method::Direct(_) => 0,
            Method::Transform { tiling, .. } if tiling.is_whole() => {
                samples * 3 / 2 * size_of::<Complex32>()
            }
            Method::Transform { tiling, border } => {
                of_tiles(tiling) + border.as_ref().map_or(0, |_| 3 * samples)
            }
        }
    };
    let tables: usize =
        plan.passes.iter().filter_map(Pass::grid).map(|grid| bytes_for_table(&grid)).sum();
    let frame = preparation.map_or(0, |_| packed_bytes(&plan.layout.planes));
    let deblurring = match preparation {
        Some(Preparation::Deblur(deblurring)) => deblur::bytes_to_deblur(deblurring),
        _ => 0,
    };
    tables + frame + deblurring + plan.passes.iter().map(scratch).max().unwrap_or(0)
}

fn copy_planes(layout: &VideoLayout, planes: &[usize], input: &HostInput, output: &mut HostOutput) {
    for &plane in planes {
        copy_rows(&mut output[plane], &input[plane], layout.planes[plane].row_bytes);
    }
}
