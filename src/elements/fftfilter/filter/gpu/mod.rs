//! `cudafftfilter` on the GPU.

mod correction;
mod deblur;
mod direct;
mod gate;
mod layout;
mod memory;
pub mod needs;
mod passes;
mod psf;
mod response;
mod spectrum;
mod staged_fft;
mod tiles;
mod whole_frame;

use self::memory::QueueMemory;
pub use self::spectrum::Analyser;
use super::plan::{self, Drawing, Plan, Preparation, Subject};
use crate::cuda::{DeviceMemory, GpuJob, Result};
use crate::layout::{Stack, VideoLayout};

/// The filter's memory in one context.
#[derive(Default)]
pub struct Engine {
    passes: passes::Passes,
    analyser: Analyser,
    line_tables: (Vec<f32>, DeviceMemory),
    deblurrer: deblur::Deblurrer,
    /// A frame between its preparation and its filter.
    prepared: DeviceMemory,
}

impl Engine {
    pub fn filter(&mut self, plan: &Plan, job: &mut GpuJob) -> Result<()> {
        job.check(&plan.layout.planes);
        let input = job.input().planes().to_vec();
        self.passes.run(plan, &input, job)
    }

    /// `preparation` is for the plan's layout.
    pub fn filter_after(
        &mut self,
        preparation: &Preparation,
        plan: &Plan,
        job: &mut GpuJob,
    ) -> Result<()> {
        let layout = &plan.layout;
        job.check(&layout.planes);
        job.upload_all()?;
        let prepared = if plan.passes.is_empty() {
            for &plane in preparation.copied_planes() {
                job.pass_through(plane, 0..layout.planes[plane].rows)?;
            }
            job.output().planes().to_vec()
        } else {
            let stack = Stack::new(&layout.planes);
            stack.at(self.prepared.reserve(&job.queue, stack.bytes)?)
        };
        // SAFETY: `check` compared the frames with the layout, and the other planes were just reserved for it. A job
        // prepares once.
        unsafe {
            match preparation {
                Preparation::Lines(lines) => {
                    correction::correct(job, layout, lines, &prepared, &mut self.line_tables)
                }
                Preparation::Deblur(deblurring) => {
                    self.deblurrer.run(job, layout, deblurring, &prepared, self.passes.memory())
                }
            }
        }?;
        if plan.passes.is_empty() { Ok(()) } else { self.passes.run(plan, &prepared, job) }
    }

    /// For measuring a frame: checks that it has `layout`, uploads it, and lends the filter's scratch memory.
    pub fn prepare(&mut self, layout: &VideoLayout, job: &mut GpuJob) -> Result<&mut QueueMemory> {
        job.check(&layout.planes);
        job.upload_all().map(|()| self.passes.memory())
    }

    pub fn draw(&mut self, drawing: &Drawing, job: &mut GpuJob) -> Result<()> {
        job.check(&drawing.layout.planes);
        for &plane in &drawing.copied_planes {
            job.upload_all()?;
            job.pass_through(plane, 0..job.input().shapes()[plane].rows)?;
        }
        let table = match &drawing.subject {
            Subject::Spectrum(analysis) => {
                self.analyser.power(job, analysis, self.passes.memory())?
            }
            Subject::Response(response, grid) => {
                self.passes.whole_table(&job.queue, response, grid)?
            }
        };
        self.analyser.paint(job, drawing, table)
    }
}
