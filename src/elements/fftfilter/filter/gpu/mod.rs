//! `cudafftfilter` on the GPU.

mod chirp;
mod cosine;
mod direct;
mod gate;
pub mod lines;
mod passes;
mod psf;
mod response;
pub mod spectrum;
mod tiles;

use self::passes::PassMemory;
use super::plan::analysis::Analysis;
use super::plan::lines::{Correction, Crossing};
use super::plan::view::{Drawing, Subject};
use super::plan::{Plan, table};
use crate::cuda::{Address, DeviceMemory, GpuJob, Result};
use crate::elements::fftfilter::repair::notches::gpu as search;
use crate::elements::fftfilter::repair::notches::search::{Findings, Search};
use crate::kernels::common::{Complex, Components};
use crate::kernels::fftfilter::{GatherParams, Step, sum_components};
use crate::layout::{Stack, VideoLayout};

const COMPLEX_BYTES: usize = size_of::<Complex>();

/// How many of `count` spectra, of `points` each, go through the kernels together. A batch is about
/// what a large GPU's cache can hold.
fn batch_size(points: usize, count: usize) -> usize {
    ((40 << 20) / (points * COMPLEX_BYTES)).clamp(1, count)
}

/// The filter's memory in one context.
#[derive(Default)]
pub struct Engine {
    passes: passes::Passes,
    analyser: spectrum::Analyser,
    searcher: search::Searcher,
    line_tables: DeviceMemory,
    /// A frame between its correction and its filter.
    corrected: DeviceMemory,
}

impl Engine {
    pub fn filter(&mut self, plan: &Plan, job: &mut GpuJob) -> Result<()> {
        check(&plan.layout, job);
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
        check(&plan.layout, job);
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
        // SAFETY: `check` compared the frames with the layout, and the other planes were just reserved for it.
        unsafe {
            lines::correct(job, &plan.layout, correction, &corrected, &mut self.line_tables)
        }?;
        if plan.passes.is_empty() { Ok(()) } else { self.passes.run(plan, &corrected, job) }
    }

    pub fn search(&mut self, search: &Search, job: &mut GpuJob) -> Result<Findings> {
        check(&search.layout, job);
        self.searcher.search(search, job, self.passes.scratch())
    }

    /// By crossing, component and line.
    pub fn steps(
        &mut self,
        layout: &VideoLayout,
        crossings: &[Crossing],
        job: &mut GpuJob,
    ) -> Result<Vec<Step>> {
        check(layout, job);
        let count = |crossing: &Crossing| crossing.count() * crossing.group.components.len();
        let total: usize = crossings.iter().map(count).sum();
        if total == 0 {
            return Ok(Vec::new());
        }
        job.upload_all()?;
        let mut next = self.passes.scratch().reserve(&job.queue, total * size_of::<Step>())?;
        for crossing in crossings {
            // SAFETY: `check` compared the input with the layout, and the scratch holds every crossing's steps.
            unsafe { lines::queue_steps(job, layout, crossing, next, None) }?;
            next += (count(crossing) * size_of::<Step>()) as Address;
        }
        self.passes.scratch().download(&job.queue, 0, total)
    }

    /// The columns up to the Nyquist frequency. The rest are their mirror image.
    pub fn power(&mut self, analysis: &Analysis, job: &mut GpuJob) -> Result<table::Table> {
        check(&analysis.layout, job);
        self.analyser.power(job, analysis, self.passes.scratch())?;
        let [width, height] = analysis.size;
        let values = self.passes.scratch().download(&job.queue, 0, (width / 2 + 1) * height)?;
        Ok(table::Table { values, height, is_complex: false })
    }

    /// The analysed part row by row, with its components added up.
    pub fn levels(&mut self, analysis: &Analysis, job: &mut GpuJob) -> Result<Vec<f32>> {
        check(&analysis.layout, job);
        job.upload_all()?;
        let [width, height] = analysis.extent;
        let params = GatherParams {
            input: Components::new(&analysis.layout, &analysis.group, job.input().planes())
                .cropped(analysis.corner, analysis.extent),
            levels: self
                .passes
                .scratch()
                .reserve(&job.queue, width * height * size_of::<f32>())?
                .into(),
        };
        // SAFETY: the crop lies inside the frame, and the scratch was just reserved for it.
        unsafe { job.queue.launch_threads(sum_components(), [width, height, 1], &params) }?;
        self.passes.scratch().download(&job.queue, 0, width * height)
    }

    pub fn draw(&mut self, drawing: &Drawing, job: &mut GpuJob) -> Result<()> {
        check(&drawing.layout, job);
        for &plane in &drawing.copied_planes {
            job.upload_all()?;
            job.pass_through(plane, 0..job.input().shapes()[plane].rows)?;
        }
        let table = match &drawing.subject {
            Subject::Spectrum(analysis) => {
                self.analyser.power(job, analysis, self.passes.scratch())?
            }
            Subject::Response(response, grid) => {
                self.passes.whole_table(&job.queue, response, grid)?
            }
        };
        self.analyser.paint(job, drawing, table)
    }
}

/// Every launch relies on this.
fn check(layout: &VideoLayout, job: &GpuJob) {
    let is_right = [job.input(), job.output()].iter().all(|frame| frame.shapes() == layout.planes);
    assert!(is_right, "the plan is for another layout");
}
