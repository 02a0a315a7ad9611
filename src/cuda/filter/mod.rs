//! `cudafftfilter` on the GPU.

mod chirp;
mod cosine;
mod params;
mod response;
mod spectrum;
mod tiles;

use cust::DeviceCopy;

use self::params::{Components, Level, PassMemory};
use self::response::ResponseTable;
use super::module::Kernel;
use super::queue::Shape;
use super::{Address, DeviceFrame, DeviceMemory, Queue, Result};
use crate::filter::peaks::{Candidate, Search};
use crate::filter::view::{Drawing, Subject};
use crate::filter::{Method, Pass, Plan};
use crate::frame::VideoLayout;

const SUM_SAMPLES: Kernel = Kernel::new("sum", c"sum_samples");

/// As in kernels/sum.cu.
#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
struct SumParams {
    input: Components,
    sums: Address,
}

/// What one pass keeps from frame to frame.
#[derive(Default)]
struct PassCache {
    response: ResponseTable,
    chirps: chirp::Chirps,
    bordered: tiles::Bordered,
}

/// The filter's memory in one context.
#[derive(Default)]
pub struct Engine {
    /// Luma and chroma, of two fields.
    passes: [PassCache; 4],
    analyser: spectrum::Analyser,
    /// Passes run one after another, so they share it.
    scratch: DeviceMemory,
    sums: DeviceMemory,
}

impl Engine {
    /// Finds out whether the driver takes our PTX.
    pub fn probe(queue: &Queue) -> Result<()> {
        queue.function(response::FILL_RESPONSE).map(drop)
    }

    pub fn filter(&mut self, plan: &Plan, frame: &mut DeviceFrame) -> Result<()> {
        check(&plan.layout, frame);
        let sums = self.sum(plan, frame)?;
        let queue = frame.queue;
        let scratch = self
            .scratch
            .reserve(&queue, plan.passes.iter().map(scratch_bytes).max().unwrap_or(0))?;

        let mut copied = vec![0; frame.shapes.len()];
        let mut pair_rows_done = vec![0; plan.passes.len()];
        frame.in_bands(|frame, available| {
            for &plane in &plan.copied_planes {
                frame.pass_through(plane, copied[plane]..available[plane])?;
                copied[plane] = available[plane];
            }
            let mut complete = available.to_vec();
            for ((pass, cache), done) in
                plan.passes.iter().zip(&mut self.passes).zip(&mut pair_rows_done)
            {
                let group = &pass.group;
                let planes = || {
                    plan.layout.components[group.components.clone()]
                        .iter()
                        .map(|component| component.plane)
                };
                let plane_rows = planes().map(|plane| available[plane]).min().unwrap_or(0);
                let rows = plane_rows.saturating_sub(group.first_row).div_ceil(group.row_step);

                let sums = sums + (group.components.start * size_of::<u64>()) as Address;
                let memory = PassMemory {
                    input: Components::new(&plan.layout, group, frame.input()),
                    output: Components::new(&plan.layout, group, frame.output()),
                    response: cache.response.get(&queue, &plan.response, &pass.grid)?,
                    bias: Level::new(pass.bias, sums),
                    scratch,
                };
                // SAFETY: `memory` was made for this pass, from planes that `check` compared with its layout.
                let written = unsafe { cache.advance(&queue, pass, memory, sums, rows, done) }?;
                if written < group.height {
                    planes().for_each(|plane| {
                        complete[plane] = complete[plane].min(written * group.row_step)
                    });
                }
            }
            Ok(complete)
        })
    }

    pub fn search(&mut self, search: &Search, frame: &mut DeviceFrame) -> Result<Vec<Candidate>> {
        check(&search.analysis.layout, frame);
        let power = self.analyser.power(frame, &search.analysis, &mut self.scratch)?;
        self.analyser.candidates(&frame.queue, search, power)
    }

    pub fn draw(&mut self, drawing: &Drawing, frame: &mut DeviceFrame) -> Result<()> {
        check(&drawing.layout, frame);
        for &plane in &drawing.copied_planes {
            frame.upload_all()?;
            frame.pass_through(plane, 0..frame.shapes[plane].rows)?;
        }
        let table = match &drawing.subject {
            Subject::Spectrum(analysis) => {
                self.analyser.power(frame, analysis, &mut self.scratch)?
            }
            Subject::Response(response, grid) => {
                self.passes[0].response.get(&frame.queue, response, grid)?
            }
        };
        self.analyser.paint(frame, drawing, table)
    }

    /// Queues the sums that the plan needs, and returns where each component's will be.
    fn sum(&mut self, plan: &Plan, frame: &mut DeviceFrame) -> Result<Address> {
        const ROWS_IN_BLOCK: usize = 4;
        let groups = plan.summed_groups();
        if groups.is_empty() {
            return Ok(0);
        }
        frame.upload_all()?;
        let sums =
            self.sums.zeroed(&frame.queue, plan.layout.components.len() * size_of::<u64>())?;
        for group in groups {
            let params = SumParams {
                input: Components::new(&plan.layout, &group, frame.input()),
                sums: sums + (group.components.start * size_of::<u64>()) as Address,
            };
            let shape = Shape {
                grid: [group.height.div_ceil(ROWS_IN_BLOCK), group.components.len(), 1],
                block: [256, 1, 1],
            };
            // SAFETY: the kernel clamps its reads to the input and adds to one sum for each component.
            unsafe { frame.queue.launch(SUM_SAMPLES, shape, &params) }?;
        }
        Ok(sums)
    }
}

impl PassCache {
    /// Queues the work that the group's first `rows` rows allow, and returns how many are then
    /// written. `done` counts the steps queued so far.
    ///
    /// # Safety
    ///
    /// `memory` must be that of `pass`.
    unsafe fn advance(
        &mut self,
        queue: &Queue,
        pass: &Pass,
        memory: PassMemory,
        sums: Address,
        rows: usize,
        done: &mut usize,
    ) -> Result<usize> {
        let height = pass.group.height;
        // SAFETY: the caller's promise.
        unsafe {
            match &pass.method {
                Method::Tiles(tiling) => {
                    let ready = tiling.pair_rows_within(rows, height);
                    tiles::filter(queue, tiling, memory, None, *done..ready)?;
                    *done = ready;
                    return Ok(2 * ready * tiling.y.kept);
                }
                _ if rows < height => return Ok(0),
                _ if *done > 0 => {}
                Method::FadedTiles { tiling, border, mean } => {
                    let (input, fade) = self.bordered.extend(
                        queue,
                        border,
                        memory.input,
                        Level::new(*mean, sums),
                    )?;
                    tiles::filter(
                        queue,
                        tiling,
                        PassMemory { input, ..memory },
                        Some(fade),
                        0..tiling.pair_rows(),
                    )?;
                }
                Method::WholeFrame => cosine::filter(queue, &pass.group, memory)?,
                Method::WholeFrameByChirps => self.chirps.filter(queue, memory)?,
            }
        }
        *done = 1;
        Ok(height)
    }
}

fn scratch_bytes(pass: &Pass) -> usize {
    match &pass.method {
        Method::Tiles(tiling) | Method::FadedTiles { tiling, .. } => {
            tiles::scratch_bytes(tiling, pass.group.components.len())
        }
        Method::WholeFrame => cosine::scratch_bytes(&pass.group),
        Method::WholeFrameByChirps => chirp::scratch_bytes(&pass.group),
    }
}

/// Every launch relies on this.
fn check(layout: &VideoLayout, frame: &DeviceFrame) {
    assert_eq!(layout.planes, frame.shapes, "the plan is for another layout");
}
