//! How far an impulse response reaches: the margin that a tile needs to meet the stated accuracy.
//!
//! Taps beyond the margin read the wrong samples. Three kinds of picture bound the harm. A full-scale
//! step adds those taps up. Full-scale noise adds up their energy. And rows or columns that alternate
//! between black and white, as in a dithered picture, add them up with alternating signs.

use std::f64::consts::{LN_2, PI, TAU};

use rayon::prelude::*;
use rustfft::FftDirection;
use rustfft::num_complex::Complex64;

use super::{Mask, Notch, PassBand, Response, Slope, inverse};
use crate::layout::{Group, MAX_SIDE};
use crate::numeric::signed_bin;
use crate::workers;

/// Five standard deviations of the difference of two samples of uniform full-scale noise come to 2.
/// The rest is for narrow frames, where both margins err at once and mirrored samples add up.
const NOISE_PEAK: f64 = 3.5;

/// A direct convolution's taps take on this share of what those that are cut off would add to the finest stripes.
/// That adds as large a share to the energy of their error.
pub const RESTORED_ON_STRIPES: f64 = 1.0 / 3.0;

/// A mask is measured if it has no more pixels than this, or than the picture has frequencies.
const QUICKLY_MEASURED: usize = 1 << 22;

/// The margin in samples along `axis`, for components whose largest level is `maximum`, where the
/// arithmetic may err by `rounding` levels.
pub fn reach(
    response: &Response,
    group: &Group,
    maximum: u32,
    rounding: f64,
    axis: usize,
) -> usize {
    let step = group.step;
    let axis = Axis::new(response, step, maximum, rounding, axis);
    let most_pixels = QUICKLY_MEASURED.max(4 * group.width * step[0] * group.height * step[1]);
    let band = &response.band;
    let samples = match band {
        PassBand::Radial { .. } => axis.radial(band),
        PassBand::Notches { shape, notches } => {
            let narrowest = notches.iter().map(|notch| notch.width).fold(0.5, f64::min);
            let edge = axis.nyquist_edge(band, 16.max((1.0 / narrowest) as usize));
            axis.notches(*shape, notches).max(edge)
        }
        // Transforming the whole frame is exact, and needs no measurement.
        PassBand::Mask(mask) if mask.size[0] * mask.size[1] > most_pixels => f64::INFINITY,
        PassBand::Mask(mask) => axis.mask(mask),
        PassBand::Convolve(psf) if axis.own_step() == 1.0 => psf.radii[axis.axis] as f64,
        PassBand::Convolve(psf) => {
            let edge = axis.nyquist_edge(band, 16 + 2 * psf.radii[1 - axis.axis]);
            psf.radii[axis.axis] as f64 / axis.own_step() + edge
        }
        PassBand::Deconvolve { psf, balance } => {
            inverse::reach(psf, *balance, step)[axis.axis] as f64
        }
    };
    samples.ceil().min(1e6) as usize
}

/// The same for a radial filter whose taps are left out beyond it, rather than reading the wrong samples.
pub fn reach_of_direct_taps(
    response: &Response,
    step: [usize; 2],
    maximum: u32,
    axis: usize,
) -> usize {
    Axis { wraps: false, ..Axis::new(response, step, maximum, 0.0, axis) }
        .radial(&response.band)
        .ceil() as usize
}

/// The same for `autonotch`, whose border must fit a tile. It leaves out the faint, long taps of notches
/// at the Nyquist frequency, since a result with a guessed border follows no exact formula anyway.
pub fn reach_of_found_notches(
    response: &Response,
    step: [usize; 2],
    maximum: u32,
    axis: usize,
) -> usize {
    const MOST: f64 = 1024.0;
    let PassBand::Notches { shape, notches } = &response.band else {
        unreachable!("only notches are found for waves");
    };
    Axis::new(response, step, maximum, 0.0, axis).notches(*shape, notches).ceil().clamp(1.0, MOST)
        as usize
}

struct Axis {
    axis: usize,
    step: [f64; 2],
    /// The error allowed in the pass band, as a share of full scale.
    tolerance: f64,
    /// Whether the taps beyond the margin read the other end of a tile.
    wraps: bool,
}

impl Axis {
    fn new(
        response: &Response,
        step: [usize; 2],
        maximum: u32,
        rounding: f64,
        axis: usize,
    ) -> Self {
        // One level at 8 bits, else a thousandth; rounding takes half a level; two axes share the rest.
        let level = 1.0 / f64::from(maximum);
        let tolerance = (level.max(1e-3) / response.magnification - level * (0.5 + rounding))
            / 2.0
            / response.gain_range().abs().max(1e-6);
        Self {
            axis,
            step: step.map(|step| step as f64),
            tolerance: tolerance.min(0.01),
            wraps: true,
        }
    }

    fn own_step(&self) -> f64 {
        self.step[self.axis]
    }

    /// Luma frequencies for cycles per sample along this axis and across it.
    fn frequencies(&self, along: f64, across: f64) -> (f64, f64) {
        let [x, y] = if self.axis == 0 { [along, across] } else { [across, along] };
        (x / self.step[0], y / self.step[1])
    }

    fn low_pass(&self, shape: Slope, cutoff: f64) -> f64 {
        let angular = TAU * cutoff * self.own_step();
        match shape {
            Slope::Gaussian => {
                // The normal distribution's quantile, to two terms.
                let logarithm = -2.0 * self.tolerance.ln();
                let sigmas = (logarithm - (TAU * logarithm).ln()).sqrt() + 0.1;
                sigmas * (2.0 * LN_2).sqrt() / angular
            }
            Slope::Butterworth { order } => {
                let slowest_decay = angular * (PI / f64::from(2 * order)).sin();
                (0.5 / self.tolerance).ln() / slowest_decay
            }
        }
    }

    fn radial(&self, band: &PassBand) -> f64 {
        let PassBand::Radial { shape, remove_below, keep_below, .. } = band else {
            unreachable!("the callers have matched it");
        };
        let edges = [remove_below, keep_below].into_iter().flatten();
        let body = edges.map(|cutoff| self.low_pass(*shape, *cutoff)).fold(0.0, f64::hypot);
        body.max(self.nyquist_edge(band, 16))
    }

    /// Notches that overlap multiply, so their impulse responses convolve and reach further.
    fn notches(&self, shape: Slope, notches: &[Notch]) -> f64 {
        let with_neighbours = |notch: &Notch| {
            let both_signs = notches.iter().flat_map(|other| [(other, 1.0), (other, -1.0)]);
            let share = |(other, sign): (&Notch, f64)| {
                let (dx, dy) = (notch.fx - sign * other.fx, notch.fy - sign * other.fy);
                let overlap = shape.low_pass(dx, dy, notch.width + other.width);
                overlap * self.low_pass(shape, other.width).powi(2)
            };
            both_signs.map(share).sum::<f64>().sqrt()
        };
        notches.iter().map(with_neighbours).fold(0.0, f64::max)
    }

    /// A sampled spectrum wraps round at the Nyquist frequency. A jump there leaves taps that fall
    /// as 1 / n, and a kink taps that fall as 1 / n².
    fn nyquist_edge(&self, band: &PassBand, points: usize) -> f64 {
        const NUDGE: f64 = 1e-5;
        let jump = self.gains_along(band, &[(0.5, 1.0), (-0.5, -1.0)]);
        let slope_change = self.gains_along(
            band,
            &[(0.5, 1.0), (0.5 - NUDGE, -1.0), (-0.5, 1.0), (NUDGE - 0.5, -1.0)],
        );
        let at = |point: usize| {
            let across = 0.5 * point as f64 / points as f64;
            (across, jump(across).norm_sqr().sqrt(), slope_change(across).norm_sqr().sqrt() / NUDGE)
        };
        let (mut jump_energy, mut kink_energy, mut for_stripes) = (0.0, 0.0, 0.0_f64);
        for (across, jump, kink) in
            (0..=points).map(at).filter(|(_, jump, kink)| jump + kink > 1e-9)
        {
            let share = if across == 0.0 || across == 0.5 { 0.5 } else { 1.0 } / points as f64;
            jump_energy += share * jump * jump;
            kink_energy += share * kink * kink;
            // The sums of those taps from the margin on, which for a jump end only with the picture.
            let tolerance = self.tolerance_for_stripes(across);
            let for_jump = MAX_SIDE as f64 * (-TAU * tolerance / jump).exp();
            let for_kink = kink / (TAU.powi(2) * tolerance);
            // The wider the margins, the nearer the tile's other end is too, which errs alike.
            let factor = if self.wraps {
                (1.0 + for_kink / 32.0).min(2.0)
            } else {
                1.0 - RESTORED_ON_STRIPES
            };
            for_stripes = for_stripes.max(for_jump).max(for_kink * factor);
        }
        let energy =
            self.allowed_energy() / if self.wraps { 1.0 } else { 1.0 + RESTORED_ON_STRIPES };
        let for_kinks = (kink_energy / (3.0 * TAU.powi(4) * energy)).cbrt();
        (jump_energy / (TAU.powi(2) * energy)).max(for_kinks).max(for_stripes)
    }

    /// A weighted sum of the gains at several frequencies along this axis, for any frequency across it.
    fn gains_along<'a>(
        &'a self,
        band: &'a PassBand,
        terms: &'a [(f64, f64)],
    ) -> Box<dyn Fn(f64) -> Complex64 + 'a> {
        // Each point of a PSF's transform would otherwise cost the whole PSF.
        if let PassBand::Convolve(psf) = band {
            let terms: Vec<_> =
                terms.iter().map(|(along, weight)| (along / self.own_step(), *weight)).collect();
            let transform = psf.transform_along(self.axis, &terms);
            return Box::new(move |across| transform(across / self.step[1 - self.axis]));
        }
        Box::new(move |across| {
            let gain = |(along, weight): &(f64, f64)| {
                let (fx, fy) = self.frequencies(*along, across);
                band.at(fx, fy) * weight
            };
            terms.iter().map(gain).sum()
        })
    }

    /// Plain stripes err on one axis alone, and can have the other's share too. A chequerboard cannot.
    fn tolerance_for_stripes(&self, across: f64) -> f64 {
        self.tolerance * (2.0 - 2.0 * across)
    }

    fn allowed_energy(&self) -> f64 {
        (self.tolerance / NOISE_PEAK).powi(2)
    }

    /// A painted response has no formula, so its taps are measured, one line of the mask at a time.
    fn mask(&self, mask: &Mask) -> f64 {
        let length = (2 * mask.size[self.axis]).next_power_of_two().max(4096);
        let lines = mask.size[1 - self.axis].div_ceil(2);
        let fft = fft_plans::double(length, FftDirection::Forward);
        // The energy of each tap, and the margin that stripes need.
        let measure = |line: usize| -> (Vec<f64>, usize) {
            let across = 0.5 * line as f64 / lines as f64;
            let gain = |k: usize| {
                let (fx, fy) =
                    self.frequencies(signed_bin(k, length) as f64 / length as f64, across);
                Complex64::from(mask.at(fx, fy) / length as f64)
            };
            let mut taps: Vec<_> = (0..length).map(gain).collect();
            fft.process(&mut taps);
            let mut alternating_sum = Complex64::ZERO;
            let for_stripes = (0..length / 2).rfind(|&tap| {
                alternating_sum = taps[tap] - alternating_sum;
                alternating_sum.norm_sqr() > self.tolerance_for_stripes(across).powi(2)
            });
            (
                taps[..length / 2].iter().map(|tap| tap.norm_sqr()).collect(),
                for_stripes.unwrap_or(0),
            )
        };
        let add = |a: (Vec<f64>, usize), b: (Vec<f64>, usize)| {
            (a.0.iter().zip(b.0).map(|(a, b)| a + b).collect(), a.1.max(b.1))
        };
        let all =
            workers::COMPUTE.run(|| (0..=lines).into_par_iter().map(measure).reduce_with(add));
        let ((energies, for_stripes), through_zero) = (all.unwrap_or_default(), measure(0).0);

        let (mut energy, mut sum) = (0.0, 0.0);
        let last_needed = (0..length / 2).rfind(|&tap| {
            energy += energies[tap] / lines as f64;
            sum += through_zero[tap].sqrt();
            energy > self.allowed_energy() || sum > self.tolerance
        });
        match last_needed.unwrap_or(0).max(for_stripes) {
            // Taps this far out have wrapped round in the measurement itself.
            tap if tap > length / 4 => f64::INFINITY,
            tap => tap as f64,
        }
    }
}
