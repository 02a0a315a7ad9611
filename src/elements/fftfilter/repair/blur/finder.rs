//! Finds the straight motion or the defocus that explains a frame's spectrum best.
//!
//! Seen from any direction, a motion is a shorter line and a disk is the same disk. So each direction is
//! fitted once with every line and every disk (fit.rs), and a blur's misfit is then a sum from that table.
//!
//! Undoing the wrong blur does harm, so the best one must also beat a sharp picture clearly, and beat
//! blurs that are as soft but have no ripple. The picture's edges must allow it too (edges.rs). On video it is held
//! until another is clearly better.

use std::f32::consts::PI;
use std::sync::Arc;

use rayon::prelude::*;

use super::fit::{Curve, DIRECTIONS, Guess, Polar, Shape, angle, radius};
use super::plan::{Analysis, Gate, Psf, laplacian, wiener};
use super::{Look, edges};
use crate::failure::Result;
use crate::layout::VideoLayout;
use crate::numeric::quantile;
use crate::workers;

const LARGEST_SPECTRUM: usize = 1024;
/// A smaller picture's spectrum is too coarse to show a ripple.
const LEAST_SIDE: usize = 64;
/// By how much a blur's misfit must be below that of a sharp picture, and of a soft one. A Gaussian can
/// also mimic a scene with little fine detail, so a lead over it counts double.
const LEAD_OVER_SHARP: f32 = 0.2;
const LEAD_OVER_SOFT: f32 = 0.03;
/// A photograph's is about 0.8. A drawing's spectrum has zeros of its own, and fits nothing.
const MOST_MISFIT: f32 = 2.5;
/// A held blur stays while it keeps this share of those leads, and no other leads it by `LEAD_OVER_HELD`.
const STAYING_SHARE: f32 = 0.5;
const LEAD_OVER_HELD: f32 = 0.03;
/// Frames from one search to the next, and from one check that a held blur has not gone to the next.
const SEARCH_INTERVAL: u32 = 32;
const CHECK_INTERVAL: u32 = 4;
/// A check looks at every fifth direction.
const CHECK_STRIDE: usize = 5;

/// Sizes in samples, each close enough to the last for its fit to start from that one's.
struct Sizes {
    count: usize,
    size: fn(f32) -> f32,
}

const LINES: Sizes = Sizes { count: 80, size: |index| 20.0 * (index / 36.0).sinh() };
const DISKS: Sizes = Sizes { count: 64, size: |index| 3.5 * (index / 25.0).exp() };
const GAUSSIANS: Sizes = Sizes { count: 24, size: |index| 0.7 * (index / 8.0).sinh() };
const SMOOTHED_DISKS: Sizes = Sizes { count: 22, size: |index| 3.5 * (index / 8.3).exp() };
/// The first Gaussians, up to a sigma of 0.7, are as sharp as lenses are.
const SHARP_GAUSSIANS: usize = 8;
/// Anything smaller is too like a lens's own softness.
const LEAST_SIZE: f32 = 4.5;

/// Where `length` lies among `LINES`.
fn line_index(length: f32) -> f32 {
    36.0 * (length / 20.0).asinh()
}

/// As the properties state it.
#[derive(Clone, Debug, PartialEq)]
pub struct Blur {
    pub size: f64,
    /// In degrees, for a motion.
    pub angle: Option<f64>,
    /// What suits the picture's noise.
    pub balance: f64,
    pub psf: Arc<Psf>,
    pub gate: Gate,
    /// Its variance, in square levels.
    noise: f32,
}

pub struct BlurFinder {
    pub analysis: Analysis,
    /// Of each size of line, disk, Gaussian and smoothed disk.
    responses: [Vec<Curve>; 4],
    frames_since_search: Option<u32>,
    held: Option<(Guess, Blur)>,
}

impl BlurFinder {
    pub fn new(layout: &VideoLayout, is_interlaced: bool) -> Self {
        let analysis = Analysis::new(layout, is_interlaced, LARGEST_SPECTRUM);
        let responses = |sizes: Sizes, shape: fn(f32) -> Shape| {
            (0..sizes.count)
                .map(|index| shape((sizes.size)(index as f32)).response(extent(&analysis)))
                .collect()
        };
        let responses = [
            responses(LINES, Shape::Line),
            responses(DISKS, Shape::Disk),
            responses(GAUSSIANS, Shape::Gaussian),
            responses(SMOOTHED_DISKS, Shape::SmoothedDisk),
        ];
        Self { analysis, responses, frames_since_search: None, held: None }
    }

    /// Takes each frame, and examines few of them.
    pub fn update(&mut self, Look { engines, samples, .. }: &mut Look) -> Result<Option<&Blur>> {
        let frames = self.frames_since_search.map_or(0, |frames| (frames + 1) % SEARCH_INTERVAL);
        self.frames_since_search = Some(frames);
        if frames == 0 && extent(&self.analysis) >= LEAST_SIDE {
            let polar = Polar::new(&self.analysis, &engines.power(&self.analysis, samples)?, 1);
            let mut found = workers::COMPUTE.run(|| self.search(&polar));
            if let Some((guess, blur)) = found.as_ref().filter(|_| found != self.held) {
                let levels = edges::levels(&self.analysis, engines, samples)?;
                if edges::are_too_sharp(&self.analysis, &levels, *guess, blur.noise) {
                    found = None;
                }
            }
            self.held = found;
        } else if let (0, Some((guess, _))) = (frames % CHECK_INTERVAL, &self.held) {
            let polar =
                Polar::new(&self.analysis, &engines.power(&self.analysis, samples)?, CHECK_STRIDE);
            let sharp = self.misfit(&polar, CHECK_STRIDE, |_| Shape::Gaussian(0.5));
            let own = self.misfit(&polar, CHECK_STRIDE, |direction| guess.shape(direction));
            if sharp - own < STAYING_SHARE * LEAD_OVER_SHARP {
                // Another blur may have taken its place, so the next search comes early.
                (self.held, self.frames_since_search) =
                    (None, Some(SEARCH_INTERVAL - CHECK_INTERVAL));
            }
        }
        Ok(self.held.as_ref().map(|(_, blur)| blur))
    }

    /// The mean over the directions that `polar` has.
    fn misfit(&self, polar: &Polar, stride: usize, shape: impl Fn(usize) -> Shape) -> f32 {
        let mut last: Option<(Shape, Curve)> = None;
        let fit = |(line, direction): (usize, usize)| {
            let shape = shape(direction);
            last.take_if(|(known, _)| *known != shape);
            let (_, response) =
                last.get_or_insert_with(|| (shape, shape.response(extent(&self.analysis))));
            polar.fit(line, response, &mut None)
        };
        (0..DIRECTIONS).step_by(stride).enumerate().map(fit).sum::<f32>()
            / (DIRECTIONS / stride) as f32
    }

    fn search(&self, polar: &Polar) -> Option<(Guess, Blur)> {
        // By direction, then size.
        let [lines, disks, gaussians, smoothed] = self.responses.each_ref().map(|responses| {
            let fit = |direction: usize| -> Vec<f32> {
                let mut scene = None;
                responses
                    .iter()
                    .map(|response| polar.fit(direction, response, &mut scene))
                    .collect()
            };
            (0..DIRECTIONS).into_par_iter().map(fit).collect::<Vec<_>>()
        });
        let [disks, gaussians, smoothed] =
            [disks, gaussians, smoothed].map(|misfits| -> Vec<f32> {
                let mean = |size: usize| {
                    misfits.iter().map(|line| line[size]).sum::<f32>() / DIRECTIONS as f32
                };
                (0..misfits[0].len()).map(mean).collect()
            });
        let sharp = lowest(&gaussians[..SHARP_GAUSSIANS]).1;
        let soft = (lowest(&gaussians).1 + LEAD_OVER_SOFT / 2.0).min(lowest(&smoothed).1);
        let convinces = |misfit: f32, share: f32| {
            misfit
                < (sharp - share * LEAD_OVER_SHARP)
                    .min(soft - share * LEAD_OVER_SOFT)
                    .min(MOST_MISFIT)
        };

        let ((motion_index, motion_angle, motion), (disk_index, disk)) =
            (best_motion(&lines), lowest(&disks));
        let (sizes, index) =
            if motion < disk { (LINES, motion_index) } else { (DISKS, disk_index) };
        let size = (sizes.size)(index);
        let guess = if motion < disk {
            Guess::Motion { length: size, angle: motion_angle }
        } else {
            Guess::Disk { diameter: size }
        };
        let misfit = |guess: Guess| self.misfit(polar, 1, |direction| guess.shape(direction));
        let best = misfit(guess);
        let step = self.analysis.group.step[0].max(self.analysis.group.step[1]) as f32;
        if let Some((held, blur)) = &self.held {
            let own = misfit(*held);
            let has_like_noise =
                |(_, noise): (f64, f32)| (0.5..2.0).contains(&(noise / blur.noise));
            if self.balance_and_noise(polar, *held, step).is_some_and(has_like_noise)
                && convinces(own, STAYING_SHARE)
                && own < best + LEAD_OVER_HELD
            {
                return self.held.clone();
            }
        }
        // The largest size may stand for any beyond it, and a picture must be several blurs wide.
        let is_in_range = size >= LEAST_SIZE
            && index < (sizes.count - 1) as f32
            && 3.0 * size < extent(&self.analysis) as f32;
        if !(is_in_range && convinces(best, 1.0)) {
            return None;
        }

        let to_tenths = |value: f32| f64::from((10.0 * value).round()) / 10.0;
        let (size, angle) =
            (to_tenths(size * step), (motion < disk).then(|| to_tenths(motion_angle.to_degrees())));
        let psf =
            Arc::new(angle.map_or_else(|| Psf::disk(size), |angle| Psf::motion(size, angle))?);
        let (balance, noise) = self.balance_and_noise(polar, guess, step)?;
        Some((
            guess,
            Blur { size, angle, balance, psf, gate: Gate::new(&self.analysis, size, noise), noise },
        ))
    }

    /// The balance that should leave the least error, of those from the default up. `None` if the noise is such
    /// that none should improve the picture.
    fn balance_and_noise(&self, polar: &Polar, guess: Guess, step: f32) -> Option<(f64, f32)> {
        const BALANCES: [f64; 8] = [0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.6, 1.2];
        /// Of the error. The scene is only modelled, so a smaller gain may be a loss.
        const MOST_LEFT: f64 = 0.93;
        let (mut before, mut after, mut noises) = (0.0, [0.0; BALANCES.len()], Vec::new());
        for direction in (0..DIRECTIONS).step_by(CHECK_STRIDE) {
            let (response, mut scene) =
                (guess.shape(direction).response(extent(&self.analysis)), None);
            polar.fit(direction, &response, &mut scene);
            noises.push(polar.noise_variance(scene?));
            let (sine, cosine) = angle(direction).sin_cos();
            for (index, (sharp, noise)) in polar.powers(scene?).enumerate() {
                let error = |kept: f64, gain: f64| {
                    f64::from(radius(index))
                        * (f64::from(sharp) * (1.0 - kept).powi(2) + f64::from(noise) * gain * gain)
                };
                let blur = f64::from(response[index].sqrt());
                let roughness = [sine, cosine]
                    .map(|share| laplacian((share * radius(index) / step).into()))
                    .iter()
                    .sum();
                before += error(blur, 1.0);
                for (after, balance) in after.iter_mut().zip(BALANCES) {
                    let gain = wiener(blur.into(), balance, roughness).re;
                    *after += error(gain * blur, gain);
                }
            }
        }
        let (least, balance) =
            after.into_iter().zip(BALANCES).min_by(|a, b| a.0.total_cmp(&b.0))?;
        (least < MOST_LEFT * before).then(|| (balance, quantile(noises, 0.3)))
    }
}

fn extent(analysis: &Analysis) -> usize {
    analysis.extent[0].min(analysis.extent[1])
}

/// Where between its neighbours the lowest of three values lies, by a parabola.
fn vertex([before, least, after]: [f32; 3]) -> f32 {
    (before - after) / (2.0 * (before + after - 2.0 * least).max(1e-9))
}

/// Its index, with a fraction, and its value.
fn lowest(values: &[f32]) -> (f32, f32) {
    let index = (0..values.len()).min_by(|a, b| values[*a].total_cmp(&values[*b])).unwrap_or(0);
    let is_inside = (1..values.len() - 1).contains(&index);
    let fraction =
        if is_inside { vertex([values[index - 1], values[index], values[index + 1]]) } else { 0.0 };
    (index as f32 + fraction, values[index])
}

/// Its index among `LINES`, its angle and its misfit, from the misfits by direction and foreshortened length.
fn best_motion(lines: &[Vec<f32>]) -> (f32, f32, f32) {
    let at_each_angle = |size: usize| -> Vec<f32> {
        let length = (LINES.size)(size as f32);
        let seen: [f32; DIRECTIONS] =
            std::array::from_fn(|turn| line_index(length * angle(turn).cos().abs()));
        let misfit = |own: usize| {
            let in_direction = |(index, misfits): (&f32, &Vec<f32>)| {
                let below = (*index as usize).min(LINES.count - 2);
                misfits[below] + (misfits[below + 1] - misfits[below]) * (index - below as f32)
            };
            seen.iter().zip(lines[own..].iter().chain(lines)).map(in_direction).sum::<f32>()
                / DIRECTIONS as f32
        };
        (0..DIRECTIONS).map(misfit).collect()
    };
    let misfits: Vec<_> = (0..LINES.count).into_par_iter().map(at_each_angle).collect();
    let (index, misfit) =
        lowest(&misfits.iter().map(|angles| lowest(angles).1).collect::<Vec<_>>());
    let angles = &misfits[index.round() as usize];
    let nearest = lowest(angles).0.round() as usize;
    let fraction = vertex([DIRECTIONS - 1, 0, 1].map(|turn| angles[(nearest + turn) % DIRECTIONS]));
    (index, (angle(nearest) + fraction * angle(1)).rem_euclid(PI), misfit)
}
