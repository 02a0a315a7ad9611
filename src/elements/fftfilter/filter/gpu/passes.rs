//! Queues a plan's passes, as the rows that they read arrive.

use super::memory::{PassMemory, QueueMemory};
use super::plan::{Grid, Method, Plan, Response};
use super::tiles::{Tiles, Work};
use super::{direct, gate};
use crate::cuda::{Address, DeviceMemory, GpuJob, Queue, Result};
use crate::kernels::common::Components;
use crate::kernels::fftfilter::{
    DIRECT_ROWS, Level, MOST_PASSES, SUMMED_ROWS, SumParams, Table, sum_samples,
};
use crate::layout::Plane;

#[derive(Default)]
pub struct Passes {
    /// For progressive frames and interlaced ones.
    caches: [[Tiles; MOST_PASSES]; 2],
    /// A pass's kernels each wait for the one before, and some fill only part of a large GPU. So passes that
    /// transform take turns between two queues, and each fills the other's gaps.
    of_queues: [QueueMemory; 2],
    sums: DeviceMemory,
    openness: DeviceMemory,
}

/// One frame on its way through a plan.
struct Progress<'a> {
    plan: &'a Plan,
    input: &'a [Plane<Address>],
    sums: Address,
    openness: Option<Address>,
    /// For each pass, the steps queued so far.
    done: [usize; MOST_PASSES],
}

impl Passes {
    /// For other work on the job's own queue, while no pass runs.
    pub fn memory(&mut self) -> &mut QueueMemory {
        &mut self.of_queues[0]
    }

    pub fn whole_table(
        &mut self,
        queue: &Queue,
        response: &Response,
        grid: &Grid,
    ) -> Result<Table> {
        self.caches[0][0].gains.as_table(queue, response, grid, &mut self.of_queues[0])
    }

    /// `input` and the job's frames must have the plan's layout. What passes unchanged comes from the job's own input.
    pub fn run(&mut self, plan: &Plan, input: &[Plane<Address>], job: &mut GpuJob) -> Result<()> {
        let sums = self.sum(plan, input, job)?;
        let mut openness = None;
        if let Some(gate) = &plan.gate {
            job.upload_all()?;
            let input = Components::new(&plan.layout, &gate.group, input);
            // SAFETY: those are the gate's components, in planes of the plan's layout.
            openness =
                Some(unsafe { gate::openness(&job.queue, gate, input, &mut self.openness) }?);
        }
        let mut progress = Progress { plan, input, sums, openness, done: [0; _] };
        let has_two_queues = plan.passes.iter().filter(|pass| pass.grid().is_some()).count() > 1;

        let mut copied = vec![0; plan.layout.planes.len()];
        job.in_bands(|job, available| {
            for &plane in &plan.copied_planes {
                job.pass_through(plane, copied[plane]..available[plane])?;
                copied[plane] = available[plane];
            }
            // Before the last band, the copies set the pace.
            let is_last =
                available.iter().zip(&plan.layout.planes).all(|(rows, shape)| *rows == shape.rows);
            let mut advance = |second: &Queue| self.advance(&mut progress, job, second, available);
            if has_two_queues && is_last {
                job.with_second_queue(advance)
            } else {
                advance(&job.queue)
            }
        })
    }

    /// Queues what the `available` rows of each input plane allow. Returns the rows of each output plane that are then
    /// complete.
    fn advance(
        &mut self,
        progress: &mut Progress,
        job: &GpuJob,
        second: &Queue,
        available: &[usize],
    ) -> Result<Vec<usize>> {
        let Progress { plan, input, sums, openness, ref mut done } = *progress;
        let (layout, caches) = (&plan.layout, &mut self.caches[usize::from(plan.is_interlaced)]);
        let (mut complete, mut strips) = (available.to_vec(), direct::Strips::new(plan));
        for (index, pass) in plan.passes.iter().enumerate() {
            let (queue, shared) = ([&job.queue, second][index % 2], &mut self.of_queues[index % 2]);
            let (group, cache) = (&pass.group, &mut caches[index]);
            let planes = || {
                layout.components[group.components.clone()].iter().map(|component| component.plane)
            };
            let plane_rows = planes().map(|plane| available[plane]).min().unwrap_or(0);
            // A band ends after an even number of rows, so all of a mosaic's sites have as many.
            let row_step = group.row_step * layout.components[0].row_step;
            let rows = plane_rows.saturating_sub(group.first_row).div_ceil(row_step);

            let memory = PassMemory {
                input: Components::new(layout, group, input),
                output: Components::new(layout, group, job.output().planes()),
                bias: Level {
                    sums: (sums + (group.components.start * size_of::<u64>()) as Address).into(),
                    constant: pass.bias.constant,
                    sum_weight: pass.bias.sum_weight,
                },
            };
            let done_before = done[index];
            let written = match (&pass.method, pass.grid()) {
                (Method::Direct(taps), _) => {
                    done[index] = strips.add(taps, memory, done_before, rows);
                    done[index] * DIRECT_ROWS
                }
                (Method::Transform { tiling, border }, Some(grid)) => {
                    // A border is made from all of the picture.
                    let rows = if border.is_some() && rows < group.height { 0 } else { rows };
                    done[index] = tiling.steps_within(rows, group.height);
                    if done[index] > done_before {
                        let work = Work {
                            tiling,
                            border: border.as_ref(),
                            response: &plan.response,
                            grid,
                            multiprocessors: plan.hardware.multiprocessors,
                        };
                        // SAFETY: `memory` was made for this pass, from planes of its layout.
                        unsafe {
                            cache.filter(queue, &work, memory, shared, done_before..done[index])
                        }?;
                    }
                    done[index] * tiling.rows_in_step()
                }
                (_, None) => unreachable!("every method that transforms has a grid"),
            };
            if let Some((gate, openness)) = plan.gate.as_ref().zip(openness)
                && done[index] > done_before
            {
                debug_assert!(
                    matches!(pass.method, Method::Transform { border: Some(_), .. }),
                    "it takes one step"
                );
                let gain = plan.response.at_zero() as f32;
                // SAFETY: as above, and the gate is the same plan's.
                unsafe { gate::apply(queue, gate, openness, group, gain, memory) }?;
            }
            if written < group.height {
                planes()
                    .for_each(|plane| complete[plane] = complete[plane].min(written * row_step));
            }
        }
        // SAFETY: as above.
        unsafe { strips.launch(&job.queue) }?;
        Ok(complete)
    }

    /// Queues the sums that the plan needs, and returns where each component's will be.
    fn sum(&mut self, plan: &Plan, input: &[Plane<Address>], job: &mut GpuJob) -> Result<Address> {
        let groups = plan.summed_groups();
        if groups.is_empty() {
            return Ok(0);
        }
        job.upload_all()?;
        let sums = self.sums.zeroed(&job.queue, plan.layout.components.len() * size_of::<u64>())?;
        for group in groups {
            let params = SumParams {
                input: Components::new(&plan.layout, &group, input),
                sums: (sums + (group.components.start * size_of::<u64>()) as Address).into(),
            };
            let grid = [group.height.div_ceil(SUMMED_ROWS), group.components.len(), 1];
            // SAFETY: the kernel clamps its reads to the input and adds to one sum for each component.
            unsafe { job.queue.launch(sum_samples(), grid, &params) }?;
        }
        Ok(sums)
    }
}
