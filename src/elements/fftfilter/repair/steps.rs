//! Measures faults that affect whole columns or rows, here and in kernels/fftfilter/lines.cu.
//!
//! A *step* is the commonest difference between two lines. It starts as their mean difference, and is
//! then averaged again a few times with less and less weight on the points that disagree. So it comes from
//! where the picture is smooth, and edges and texture leave it alone. Points where both lines are clipped
//! alike, or lie in a bar, are left out.

use rayon::prelude::*;

use super::filter::cpu::{Reader, is_at_limit};
use super::filter::gpu;
use super::filter::plan::clipping;
use crate::cuda::{Address, GpuJob, Result};
use crate::kernels::KernelId;
use crate::kernels::common::Components;
use crate::kernels::fftfilter::{
    self as kernels, BAR_FAR, Clipping, STEP_POINTS, STEP_ROUNDS, Step, StepParams,
};
use crate::layout::{Group, HostInput, VideoLayout};

/// Where to measure steps.
#[derive(Clone, Debug, PartialEq)]
pub struct Crossing {
    pub group: Group,
    /// 0 from column to column, 1 from row to row.
    pub axis: usize,
    /// Lines from the start of a step to its end, which starts the next. Its points start on each of
    /// those lines in turn, or a fine pattern could pass for a coarse one.
    pub spacing: usize,
    pub clipping: Clipping,
}

impl Crossing {
    pub fn new(layout: &VideoLayout, group: Group, axis: usize) -> Self {
        Self { clipping: clipping(layout, &group), group, axis, spacing: 1 }
    }

    /// Steps in each component.
    pub fn count(&self) -> usize {
        [self.group.width, self.group.height][self.axis] / self.spacing - 1
    }
}

/// By component, then line.
pub fn on_cpu(
    layout: &VideoLayout,
    crossing: &Crossing,
    as_ratios: bool,
    input: &HostInput,
) -> Vec<Step> {
    let Crossing { group, axis, spacing, clipping } = crossing;
    let length = [group.height, group.width][*axis];
    let points = length.min(STEP_POINTS);
    let half_pitch = (length << 15) / points;
    let places: Vec<_> =
        (0..points).map(|point| (((2 * point + 1) * half_pitch) >> 16, point % spacing)).collect();
    let mut steps = Vec::new();
    for component in group.components.clone() {
        let reader = Reader::new(layout, group, component, input);
        let step = |line: usize| {
            let difference = |&(along, late): &(usize, usize)| {
                let at = |across: isize| match axis {
                    0 => reader.clamped(across, along as isize),
                    _ => reader.clamped(along as isize, across),
                };
                let first = (line * spacing) as isize;
                let [from, to] = [late, late + spacing].map(|by| at(first + by as isize));
                let is_in_bar =
                    || [-1, 1].iter().all(|way| at(first + way * BAR_FAR as isize) == to);
                let is_blank = from == to && (is_at_limit(*clipping, to) || is_in_bar());
                let scale =
                    if as_ratios { 200.0 / (to + from - 2.0 * clipping.low).max(4.0) } else { 1.0 };
                (!is_blank).then_some(scale * (to - from))
            };
            commonest(&places.iter().filter_map(difference).collect::<Vec<_>>(), points)
        };
        steps.par_extend((0..crossing.count()).into_par_iter().with_min_len(64).map(step));
    }
    steps
}

/// `values` are those of `points` that were neither clipped nor in a bar.
fn commonest(values: &[f32], points: usize) -> Step {
    // A sharpness of 0 weighs all points alike.
    let weighed = |centre: f32, sharpness: f32| {
        let (mut total, mut mean, mut mean_distance) = (1e-6, 0.0, 0.0);
        for value in values {
            let distance = (value - centre).abs();
            let weight = 1.0 / (1.0 + (distance * sharpness).powi(2));
            total += weight;
            mean += weight * value;
            mean_distance += weight * distance;
        }
        (total, mean / total, mean_distance / total)
    };
    let (mut total, mut size, _) = weighed(0.0, 0.0);
    let usable = total / points as f32;
    let mut spread = weighed(size, 0.0).2;
    for _ in 0..STEP_ROUNDS {
        (total, size, spread) = weighed(size, 1.0 / (spread + 0.5));
        spread *= 1.5;
    }
    Step { size, variance: (spread * spread + 0.1) / (total * usable * usable + 1e-6) }
}

/// By crossing, component and line.
pub fn on_gpu(
    layout: &VideoLayout,
    crossings: &[Crossing],
    engine: &mut gpu::Engine,
    job: &mut GpuJob,
) -> Result<Vec<Step>> {
    let count = |crossing: &Crossing| crossing.count() * crossing.group.components.len();
    let total: usize = crossings.iter().map(count).sum();
    if total == 0 {
        return Ok(Vec::new());
    }
    let scratch = &mut engine.prepare(layout, job)?.scratch;
    let mut next = scratch.reserve(&job.queue, total * size_of::<Step>())?;
    for crossing in crossings {
        // SAFETY: `prepare` compared the input with the layout, and the scratch holds every crossing's steps.
        unsafe { queue_steps(job, layout, crossing, next, None) }?;
        next += (count(crossing) * size_of::<Step>()) as Address;
    }
    scratch.download(&job.queue, 0, total)
}

/// # Safety
///
/// The input must have `layout` and be uploaded, and both addresses need room for all of the crossing's steps.
pub unsafe fn queue_steps(
    job: &GpuJob,
    layout: &VideoLayout,
    crossing: &Crossing,
    steps: Address,
    ratios: Option<Address>,
) -> Result<()> {
    let params = StepParams {
        input: Components::new(layout, &crossing.group, job.input().planes()),
        steps: steps.into(),
        ratios: ratios.unwrap_or(0).into(),
        clipping: crossing.clipping,
        is_between_rows: crossing.axis as u32,
        spacing: crossing.spacing as u32,
        count: crossing.count() as u32,
    };
    let kernel = kernels::measure_steps();
    let kinds = 1 + usize::from(ratios.is_some());
    let grid = [crossing.count().div_ceil(kernel.block[0]), kinds, crossing.group.components.len()];
    // SAFETY: each counted step ends inside the group; the rest is the caller's promise.
    unsafe { job.queue.launch(kernel, grid, &params) }
}

/// To measure the steps, and to take them out.
pub fn kernels() -> [KernelId; 2] {
    [kernels::measure_steps().id, kernels::correct_lines().id]
}
