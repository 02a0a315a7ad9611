//! `cudafftfilter` on the GPU.

mod chirp;
mod cosine;
mod direct;
mod gate;
mod lines;
mod psf;
mod response;
mod search;
mod spectrum;
mod tiles;

use self::response::ResponseTable;
use super::plan::analysis::Analysis;
use super::plan::lines::{Correction, Crossing};
use super::plan::search::{Findings, Search};
use super::plan::table;
use super::plan::view::{Drawing, Subject};
use super::plan::{Method, Pass, Plan};
use crate::cuda::{Address, DeviceMemory, GpuJob, Queue, Result};
use crate::kernels::common::{Complex, Components};
use crate::kernels::fftfilter::{
    DIRECT_ROWS, GatherParams, Level, MOST_PASSES, SUMMED_ROWS, Step, SumParams, Table,
    sum_components, sum_samples,
};
use crate::layout::{Plane, Stack, VideoLayout};

const COMPLEX_BYTES: usize = size_of::<Complex>();

/// How many of `count` spectra, of `points` each, go through the kernels together. A batch is about
/// what a large GPU's cache can hold.
fn batch_size(points: usize, count: usize) -> usize {
    ((40 << 20) / (points * COMPLEX_BYTES)).clamp(1, count)
}

/// What every way of running a pass starts from.
#[derive(Clone, Copy)]
struct PassMemory {
    input: Components,
    output: Components,
    response: Table,
    bias: Level,
    scratch: Address,
}

/// What one pass keeps from frame to frame.
#[derive(Default)]
struct PassCache {
    response: ResponseTable,
    chirps: chirp::Tables,
    bordered: DeviceMemory,
}

/// The filter's memory in one context.
#[derive(Default)]
pub struct Engine {
    /// For progressive frames and interlaced ones.
    passes: [[PassCache; MOST_PASSES]; 2],
    psf_tables: psf::PsfTables,
    analyser: spectrum::Analyser,
    searcher: search::Searcher,
    /// Passes run one after another, so they share it.
    scratch: DeviceMemory,
    sums: DeviceMemory,
    line_tables: DeviceMemory,
    openness: DeviceMemory,
    /// A frame between its correction and its filter.
    corrected: DeviceMemory,
}

impl Engine {
    pub fn filter(&mut self, plan: &Plan, job: &mut GpuJob) -> Result<()> {
        check(&plan.layout, job);
        let input = job.input().planes().to_vec();
        self.filter_planes(plan, &input, job)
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
        if plan.passes.is_empty() { Ok(()) } else { self.filter_planes(plan, &corrected, job) }
    }

    /// `input` has the plan's layout. What passes unchanged comes from the job's own input.
    fn filter_planes(
        &mut self,
        plan: &Plan,
        input: &[Plane<Address>],
        job: &mut GpuJob,
    ) -> Result<()> {
        let sums = self.sum(plan, input, job)?;
        let queue = job.queue;
        let scratch = self
            .scratch
            .reserve(&queue, plan.passes.iter().map(scratch_bytes).max().unwrap_or(0))?;

        let mut gate = None;
        if let Some(planned) = &plan.gate {
            // So there is one band, after which each pass is whole.
            job.upload_all()?;
            let input = Components::new(&plan.layout, &planned.group, input);
            // SAFETY: those are the gate's components, in planes of the plan's layout.
            gate = Some((planned, unsafe {
                gate::openness(&queue, planned, input, &mut self.openness)
            }?));
        }

        let mut copied = vec![0; job.input().shapes.len()];
        let mut pair_rows_done = vec![0; plan.passes.len()];
        job.in_bands(|job, available| {
            for &plane in &plan.copied_planes {
                job.pass_through(plane, copied[plane]..available[plane])?;
                copied[plane] = available[plane];
            }
            let mut complete = available.to_vec();
            let mut strips = direct::Strips::new(plan);
            for ((pass, cache), done) in plan
                .passes
                .iter()
                .zip(&mut self.passes[usize::from(plan.is_interlaced)])
                .zip(&mut pair_rows_done)
            {
                let group = &pass.group;
                let planes = || {
                    plan.layout.components[group.components.clone()]
                        .iter()
                        .map(|component| component.plane)
                };
                let plane_rows = planes().map(|plane| available[plane]).min().unwrap_or(0);
                // A band ends after an even number of rows, so all of a mosaic's sites have as many.
                let row_step = group.row_step * plan.layout.components[0].row_step;
                let rows = plane_rows.saturating_sub(group.first_row).div_ceil(row_step);

                let sums = sums + (group.components.start * size_of::<u64>()) as Address;
                let memory = PassMemory {
                    input: Components::new(&plan.layout, group, input),
                    output: Components::new(&plan.layout, group, job.output().planes()),
                    response: match pass.grid() {
                        Some(grid) => cache.response.get(
                            &queue,
                            &plan.response.without(pass.method.own_gain()),
                            &grid,
                            &mut self.psf_tables,
                        )?,
                        None => Table { values: 0.into(), height: 0, is_complex: 0 },
                    },
                    bias: Level {
                        sums: sums.into(),
                        constant: pass.bias.constant,
                        sum_weight: pass.bias.sum_weight,
                    },
                    scratch,
                };
                // SAFETY: `memory` was made for this pass, from planes that `check` compared with its layout.
                let written =
                    unsafe { cache.advance(&queue, pass, memory, rows, done, &mut strips) }?;
                if let Some((gate, openness)) = gate {
                    let gain = plan.response.at_zero() as f32;
                    // SAFETY: as above, and the gate is the same plan's.
                    unsafe { gate::apply(&queue, gate, openness, group, gain, memory) }?;
                }
                if written < group.height {
                    planes().for_each(|plane| {
                        complete[plane] = complete[plane].min(written * row_step)
                    });
                }
            }
            // SAFETY: as above.
            unsafe { strips.launch(&queue) }?;
            Ok(complete)
        })
    }

    pub fn search(&mut self, search: &Search, job: &mut GpuJob) -> Result<Findings> {
        check(&search.layout, job);
        self.searcher.search(search, job, &mut self.scratch)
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
        let mut next = self.scratch.reserve(&job.queue, total * size_of::<Step>())?;
        for crossing in crossings {
            // SAFETY: `check` compared the input with the layout, and the scratch holds every crossing's steps.
            unsafe { lines::queue_steps(job, layout, crossing, next, None) }?;
            next += (count(crossing) * size_of::<Step>()) as Address;
        }
        self.scratch.download(&job.queue, 0, total)
    }

    /// The columns up to the Nyquist frequency. The rest are their mirror image.
    pub fn power(&mut self, analysis: &Analysis, job: &mut GpuJob) -> Result<table::Table> {
        check(&analysis.layout, job);
        self.analyser.power(job, analysis, &mut self.scratch)?;
        let [width, height] = analysis.size;
        let values = self.scratch.download(&job.queue, 0, (width / 2 + 1) * height)?;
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
            levels: self.scratch.reserve(&job.queue, width * height * size_of::<f32>())?.into(),
        };
        // SAFETY: the crop lies inside the frame, and the scratch was just reserved for it.
        unsafe { job.queue.launch_threads(sum_components(), [width, height, 1], &params) }?;
        self.scratch.download(&job.queue, 0, width * height)
    }

    pub fn draw(&mut self, drawing: &Drawing, job: &mut GpuJob) -> Result<()> {
        check(&drawing.layout, job);
        for &plane in &drawing.copied_planes {
            job.upload_all()?;
            job.pass_through(plane, 0..job.input().shapes[plane].rows)?;
        }
        let table = match &drawing.subject {
            Subject::Spectrum(analysis) => self.analyser.power(job, analysis, &mut self.scratch)?,
            Subject::Response(response, grid) => {
                self.passes[0][0].response.get(&job.queue, response, grid, &mut self.psf_tables)?
            }
        };
        self.analyser.paint(job, drawing, table)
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

impl PassCache {
    /// Queues the work that the group's first `rows` rows allow, and returns how many are then
    /// written. `done` counts the steps queued so far. A direct convolution is left in `strips` instead.
    ///
    /// # Safety
    ///
    /// `memory` must be that of `pass`.
    unsafe fn advance(
        &mut self,
        queue: &Queue,
        pass: &Pass,
        memory: PassMemory,
        rows: usize,
        done: &mut usize,
        strips: &mut direct::Strips,
    ) -> Result<usize> {
        let height = pass.group.height;
        // SAFETY: the caller's promise.
        unsafe {
            match &pass.method {
                Method::Direct(taps) => {
                    *done = strips.add(taps, memory, *done, rows);
                    return Ok(*done * DIRECT_ROWS);
                }
                Method::Tiles(tiling) => {
                    let ready = tiling.pair_rows_within(rows, height);
                    tiles::filter(queue, tiling, memory, [0; 2], *done..ready)?;
                    *done = ready;
                    return Ok(2 * ready * tiling.y.kept);
                }
                _ if rows < height => return Ok(0),
                _ if *done > 0 => {}
                Method::BorderedTiles { tiling, border } => {
                    let input =
                        tiles::with_border(queue, border, memory.input, &mut self.bordered)?;
                    tiles::filter(
                        queue,
                        tiling,
                        PassMemory { input, ..memory },
                        border.size,
                        0..tiling.pair_rows(),
                    )?;
                }
                Method::Cosine(slices) => cosine::filter(queue, &pass.group, *slices, memory)?,
                Method::Chirps(chirps) => self.chirps.filter(queue, chirps, memory)?,
            }
        }
        *done = 1;
        Ok(height)
    }
}

fn scratch_bytes(pass: &Pass) -> usize {
    match &pass.method {
        Method::Direct(_) => 0,
        Method::Tiles(tiling) | Method::BorderedTiles { tiling, .. } => {
            tiles::scratch_bytes(tiling, pass.group.components.len())
        }
        Method::Cosine(_) => cosine::scratch_bytes(&pass.group),
        Method::Chirps(chirps) => chirp::scratch_bytes(chirps),
    }
}

/// Every launch relies on this.
fn check(layout: &VideoLayout, job: &GpuJob) {
    let is_right = [job.input(), job.output()].iter().all(|frame| frame.shapes == layout.planes);
    assert!(is_right, "the plan is for another layout");
}
