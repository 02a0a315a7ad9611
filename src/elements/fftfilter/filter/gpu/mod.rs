//! `cudafftfilter` on the GPU.

mod correction;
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
use super::plan::{self, Analysis, Correction, Drawing, Plan, Subject, Table};
use crate::cuda::{DeviceMemory, GpuJob, Result};
use crate::layout::{Stack, VideoLayout};

/// The filter's memory in one context.
#[derive(Default)]
pub struct Engine {
    passes: passes::Passes,
    analyser: Analyser,
    line_tables: (Vec<f32>, DeviceMemory),
    /// A frame between its correction and its filter.
    corrected: DeviceMemory,
}

impl Engine {
    pub fn filter(&mut self, plan: &Plan, job: &mut GpuJob) -> Result<()> {
        job.check(&plan.layout.planes);
        let input = job.input().planes().to_vec();
        self.passes.run(plan, &input, job)
    }

    /// Corrects the lines, and then filters. `correction` is for the plan's layout.
    pub fn correct(
        &mut self,
        correction: &Correction,
        plan: &Plan,
        job: &mut GpuJob,
    ) -> Result<()> {
        job.check(&plan.layout.planes);
        job.upload_all()?;
        let corrected = if plan.passes.is_empty() {
            for &plane in &correction.copied_planes {
                job.pass_through(plane, 0..plan.layout.planes[plane].rows)?;
            }
            job.output().planes().to_vec()
        } else {
            let stack = Stack::new(&plan.layout.planes);
            stack.at(self.corrected.reserve(&job.queue, stack.bytes)?)
        };
        // SAFETY: `check` compared the frames with the layout, and the other planes were just reserved for it. A job
        // corrects once.
        unsafe {
            correction::correct(job, &plan.layout, correction, &corrected, &mut self.line_tables)
        }?;
        if plan.passes.is_empty() { Ok(()) } else { self.passes.run(plan, &corrected, job) }
    }

    /// For measuring a frame: checks that it has `layout`, uploads it, and lends the filter's scratch memory.
    pub fn prepare(&mut self, layout: &VideoLayout, job: &mut GpuJob) -> Result<&mut QueueMemory> {
        job.check(&layout.planes);
        job.upload_all().map(|()| self.passes.memory())
    }

    /// The columns up to the Nyquist frequency. The rest are their mirror image.
    pub fn power(&mut self, analysis: &Analysis, job: &mut GpuJob) -> Result<Table> {
        job.check(&analysis.layout.planes);
        self.analyser.power(job, analysis, self.passes.memory())?;
        let [width, height] = analysis.size;
        let values =
            self.passes.memory().scratch.download(&job.queue, 0, (width / 2 + 1) * height)?;
        Ok(Table { values, height, is_complex: false })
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
