//! `destripe`: works out each column's and row's offset from the steps between them.
//!
//! Adding the steps up would add up their errors too, and take the picture's shading away. But a sensor's
//! offsets are independent of each other and about as large everywhere, so the likeliest ones are those that
//! match the steps while staying small: least squares, with one equation for each step and one for each
//! offset. How large they are is measured too, and is zero for a clean picture. A step far larger than that
//! is a pole or a horizon, and is not matched.
//!
//! On video the steps are averaged over time, as far as they stay the same. So a fixed pattern settles, and
//! row noise that is new in each frame is taken from that frame alone.

use super::filter::plan::{Correction, Preparation};
use super::steps::{self, Crossing};
use super::{Direction, Look, Remedy};
use crate::failure::Result;
use crate::kernels::fftfilter::Step;
use crate::layout::{Group, VideoLayout};
use crate::numeric::quantile;
use crate::operation::Samples;
use crate::workers;

/// Neighbouring points of a line show the same scenery, so a step errs this much more than its variance says.
const DEPENDENCE: f32 = 8.0;
/// The variance that the picture's shading gives a step: in square levels, and as a share of the offsets'.
const SHADING: f32 = 0.05;
const SHADING_SHARE: f32 = 0.01;
/// Standard deviations beyond which a step is more and more likely to be scenery. A true one that is
/// taken for scenery leaves a seam, so this is beyond what thousands of lines reach by chance. It is lower for a
/// step whose points agree much less than usual, as those along an edge do.
const OUTLIER: f32 = 4.2;
const RAGGED_OUTLIER: f32 = 2.8;
const AVERAGED_FRAMES: f32 = 32.0;
/// A pattern that has stayed the same for this many frames is measured in only one of each `RESTING_FRAMES`.
const SETTLING_FRAMES: u32 = 16;
const RESTING_FRAMES: u32 = 4;
/// Fewer steps do not tell stripes from scenery.
const LEAST_STEPS: usize = 15;
/// A step of no size and more variance than this had no usable point, as in a bar.
const BLANK: f32 = 1e4;

#[derive(Default)]
pub struct Destripe(Option<(Direction, Stripes)>);

impl Destripe {
    pub fn examine(&mut self, look: Look) -> Result<Remedy> {
        let Look { settings, layout, is_interlaced, engines, samples, .. } = look;
        let axes: &[usize] = match settings.stripes {
            Direction::Both => &[0, 1],
            Direction::Columns => &[0],
            Direction::Rows => &[1],
        };
        let new = || Stripes::new(layout, is_interlaced, settings.luma_only, axes);
        self.0.take_if(|(known, _)| *known != settings.stripes);
        if self.0.is_none() {
            samples.prepare(steps::kernels())?;
        }
        let (_, stripes) = self.0.get_or_insert_with(|| (settings.stripes, new()));
        let correction = stripes.update(|crossings| match samples {
            Samples::Cpu(inputs, _) => {
                let measure = |crossing| steps::on_cpu(layout, crossing, false, &inputs.current[0]);
                Ok(workers::COMPUTE.run(|| crossings.iter().flat_map(measure).collect()))
            }
            Samples::Gpu(job) => steps::on_gpu(layout, crossings, &mut engines.gpu, job),
        })?;
        Ok(Remedy { preparation: correction.cloned().map(Preparation::Lines), ..Remedy::default() })
    }
}

pub struct Stripes {
    /// Each with an average for each component.
    crossings: Vec<(Crossing, Vec<Average>)>,
    correction: Correction,
    frames: u32,
}

impl Stripes {
    /// `axes` has 0 for columns and 1 for rows.
    pub fn new(layout: &VideoLayout, is_interlaced: bool, luma_only: bool, axes: &[usize]) -> Self {
        let groups = Group::all(layout, is_interlaced, luma_only);
        let crossings = groups
            .iter()
            .flat_map(|group| axes.iter().map(|axis| Crossing::new(layout, group.clone(), *axis)))
            .filter(|crossing| {
                crossing.count() >= LEAST_STEPS
                    && crossing.group.width.min(crossing.group.height) >= 8
            })
            .map(|crossing| {
                let averages =
                    crossing.group.components.clone().map(|_| Average::default()).collect();
                (crossing, averages)
            })
            .collect();
        Self { crossings, correction: Correction::new(layout, is_interlaced, luma_only), frames: 0 }
    }

    /// Takes each frame, and returns its correction if it has stripes. `measure` gives its steps, by crossing,
    /// component and line.
    pub fn update<E>(
        &mut self,
        measure: impl FnOnce(&[Crossing]) -> Result<Vec<Step>, E>,
    ) -> Result<Option<&Correction>, E> {
        self.frames = (self.frames + 1) % RESTING_FRAMES;
        let is_unsettled = |average: &Average| average.frames_the_same < SETTLING_FRAMES;
        let due: Vec<_> = self
            .crossings
            .iter_mut()
            .filter(|(_, averages)| self.frames == 0 || averages.iter().any(is_unsettled))
            .collect();
        let steps = measure(&due.iter().map(|(crossing, _)| crossing.clone()).collect::<Vec<_>>())?;
        let mut steps = &steps[..];
        for (crossing, averages) in due {
            let lines =
                self.correction.lines.iter_mut().find(|lines| lines.group == crossing.group);
            let offsets = &mut lines.expect("both have the same groups").offsets[crossing.axis];
            for (offsets, average) in offsets.chunks_mut(crossing.count() + 1).zip(averages) {
                average.add(steps.split_off(..crossing.count()).expect("each was measured"));
                average.solve(offsets);
            }
        }
        let mut averages = self.crossings.iter().flat_map(|(_, averages)| averages);
        Ok(averages.any(Average::has_stripes).then_some(&self.correction))
    }
}

#[derive(Default)]
struct Average {
    frames: f32,
    frames_the_same: u32,
    /// The variance of the lines' offsets.
    variance: f32,
    sizes: Vec<f32>,
    /// The reciprocal of each size's variance in one frame.
    weights: Vec<f32>,
}

impl Average {
    /// Much smaller offsets than a level would change nothing.
    fn has_stripes(&self) -> bool {
        self.variance > 1e-3
    }

    fn add(&mut self, steps: &[Step]) {
        self.sizes.resize(steps.len(), 0.0);
        self.weights.resize(steps.len(), 0.0);
        let variance = offset_variance(steps.len(), |line| steps[line]);
        let changing = offset_variance(steps.len(), |line| Step {
            size: steps[line].size - self.sizes[line],
            variance: 2.0 * steps[line].variance,
        });
        self.frames = AVERAGED_FRAMES.min(self.frames + 1.0);
        let share =
            (changing / (changing + SHADING + SHADING_SHARE * variance)).max(1.0 / self.frames);
        let is_the_same = share == 1.0 / self.frames;
        self.frames_the_same = if is_the_same { self.frames_the_same.saturating_add(1) } else { 0 };
        self.variance += share * (variance - self.variance);

        let sampled = steps.iter().step_by((steps.len() / 64) | 1);
        let variances = sampled.filter(|step| !is_blank(step)).map(|step| step.variance);
        let ragged = 2.0 * quantile(variances.chain([BLANK]), 0.5);
        let shading = SHADING + SHADING_SHARE * variance;
        for ((step, size), weight) in steps.iter().zip(&mut self.sizes).zip(&mut self.weights) {
            let error = DEPENDENCE * step.variance + shading;
            let outlier = if step.variance > ragged { RAGGED_OUTLIER } else { OUTLIER };
            let usual = outlier * outlier * (2.0 * variance + error);
            let excess = (step.size * step.size / usual - 1.0).clamp(0.0, 1e3);
            let own = share / (error + 30.0 * (variance + shading) * excess * excess);
            *weight = (1.0 - share) * *weight + own;
            *size += own / *weight * (step.size - *size);
        }
    }

    /// The equations are tridiagonal: one sweep eliminates, and one back substitutes.
    fn solve(&self, offsets: &mut [f32]) {
        if !self.has_stripes() {
            return offsets.fill(0.0);
        }
        // What the lines so far say about this one: `pull / firmness`, and how firmly.
        let (mut firmness, mut pull) = (1.0, 0.0);
        let mut couplings = vec![0.0; self.sizes.len()];
        let steps = self.sizes.iter().zip(&self.weights);
        for (((size, weight), offset), coupling) in steps.zip(&mut *offsets).zip(&mut couplings) {
            let weight = weight * self.variance;
            let scale = 1.0 / (firmness + weight);
            (*offset, *coupling) = ((pull - weight * size) * scale, weight * scale);
            pull = *coupling * (pull + firmness * size);
            // Each line waits for this, and a division of its own is quicker than the way through `coupling`.
            firmness = 1.0 + weight * firmness / (firmness + weight);
        }
        let (last, others) =
            offsets.split_last_mut().expect("there is a line more than there are steps");
        *last = pull / firmness;
        let mut next = *last;
        for (offset, coupling) in others.iter_mut().zip(couplings).rev() {
            *offset += coupling * next;
            next = *offset;
        }
    }
}

fn is_blank(step: &Step) -> bool {
    step.size == 0.0 && step.variance > BLANK
}

/// From the change between nearby steps, which shading lacks. Independent offsets give it six times their
/// variance for neighbours, and four times further apart, where wider stripes show too. The median leaves out
/// scenery, and a few hundred samples are enough.
fn offset_variance(count: usize, step: impl Fn(usize) -> Step) -> f32 {
    /// Of the square of a normal variable whose variance is 1.
    const MEDIAN_SQUARE: f32 = 0.455;
    let change = |apart: usize| {
        let beyond_error = |line: usize| {
            let (a, b) = (step(line), step(line + apart));
            let error = DEPENDENCE * (a.variance + b.variance);
            (!is_blank(&a) && !is_blank(&b))
                .then(|| (a.size - b.size).powi(2) / MEDIAN_SQUARE - error)
        };
        let changes: Vec<_> =
            (0..count - apart).step_by((count / 256) | 1).filter_map(beyond_error).collect();
        if changes.len() < LEAST_STEPS - 3 { 0.0 } else { quantile(changes, 0.5) }
    };
    ((change(1) / 6.0).max(change(3) / 4.0) - SHADING / 2.0).max(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_are_found_from_their_steps_and_an_edge_is_left() {
        let mut random = fastrand::Rng::with_seed(1);
        let truth: Vec<_> = (0..400).map(|_| 10.0 * random.f32() - 5.0).collect();
        let edge = |line: usize| if line == 200 { 90.0 } else { 0.0 };
        let step = |at: usize| Step { size: truth[at + 1] - truth[at] + edge(at), variance: 0.01 };
        let (mut average, mut found) = (Average::default(), [0.0; 400]);
        average.add(&(0..399).map(step).collect::<Vec<_>>());
        average.solve(&mut found);
        assert!(found.iter().zip(&truth).all(|(found, truth)| (found - truth).abs() < 2.5));
    }
}
