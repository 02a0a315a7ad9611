//! How far an impulse response reaches: the margin that a tile needs to meet the stated accuracy.
//!
//! Taps beyond the margin read the wrong samples. Two kinds of picture bound the harm: a
//! full-scale step, which adds the taps up, and full-scale noise, which adds up their energy.

use std::f64::consts::{LN_2, PI, TAU};

use rayon::prelude::*;
use rustfft::FftPlanner;
use rustfft::num_complex::Complex64;

use super::{Band, Mask, Notch, Response, Shape, signed_bin};
use crate::workers;

/// Five standard deviations of the difference of two samples of uniform full-scale noise come to 2.
/// The rest is for narrow frames, where both margins err at once and mirrored samples add up.
const NOISE_PEAK: f64 = 3.5;

/// The margin in samples along `axis`, for components of `step` whose largest level is `maximum`.
pub fn reach(response: &Response, step: [usize; 2], maximum: u32, axis: usize) -> usize {
    // One level at 8 bits, else a thousandth; rounding takes half a level; two axes share the rest.
    let level = 1.0 / f64::from(maximum);
    let tolerance = (level.max(1e-3) - level / 2.0) / 2.0 / response.gain_range().abs().max(1e-6);
    let axis = Axis { axis, step: step.map(|step| step as f64), tolerance: tolerance.min(0.01) };

    let band = &response.band;
    let samples = match band {
        Band::Radial { shape, remove_below, keep_below, .. } => {
            let edges = [remove_below, keep_below].into_iter().flatten();
            let body = edges.map(|cutoff| axis.low_pass(*shape, *cutoff)).fold(0.0, f64::hypot);
            body.max(axis.nyquist_edge(band, 16))
        }
        Band::Notches { shape, notches } => {
            let narrowest = notches.iter().map(|notch| notch.width).fold(0.5, f64::min);
            let edge = axis.nyquist_edge(band, 16.max((1.0 / narrowest) as usize));
            axis.notches(*shape, notches).max(edge)
        }
        Band::Mask(mask) => axis.mask(mask),
        Band::Convolve(psf) if axis.own_step() == 1.0 => psf.radius(axis.axis) as f64,
        Band::Convolve(psf) => {
            let edge = axis.nyquist_edge(band, 16 + 2 * psf.radius(1 - axis.axis));
            psf.radius(axis.axis) as f64 / axis.own_step() + edge
        }
        // It rings for too long to bound. Past this margin the restored picture gains nothing.
        Band::Deconvolve { psf, .. } => {
            (8 * psf.radius(0).max(psf.radius(1))).clamp(96, 1024) as f64 / axis.own_step()
        }
    };
    samples.ceil().min(1e6) as usize
}

struct Axis {
    axis: usize,
    step: [f64; 2],
    /// The error allowed in the pass band, as a share of full scale.
    tolerance: f64,
}

impl Axis {
    fn own_step(&self) -> f64 {
        self.step[self.axis]
    }

    /// Luma frequencies for cycles per sample along this axis and across it.
    fn frequencies(&self, along: f64, across: f64) -> (f64, f64) {
        let [x, y] = if self.axis == 0 { [along, across] } else { [across, along] };
        (x / self.step[0], y / self.step[1])
    }

    fn low_pass(&self, shape: Shape, cutoff: f64) -> f64 {
        let angular = TAU * cutoff * self.own_step();
        match shape {
            Shape::Gaussian => {
                // The normal distribution's quantile, to two terms.
                let logarithm = -2.0 * self.tolerance.ln();
                let sigmas = (logarithm - (TAU * logarithm).ln()).sqrt() + 0.1;
                sigmas * (2.0 * LN_2).sqrt() / angular
            }
            Shape::Butterworth { order } => {
                let slowest_decay = angular * (PI / f64::from(2 * order)).sin();
                (0.5 / self.tolerance).ln() / slowest_decay
            }
        }
    }

    /// Notches that overlap multiply, so their impulse responses convolve and reach further.
    fn notches(&self, shape: Shape, notches: &[Notch]) -> f64 {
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
    fn nyquist_edge(&self, band: &Band, points: usize) -> f64 {
        const NUDGE: f64 = 1e-5;
        let (mut jump, mut kink) = (0.0, 0.0);
        for point in 0..points {
            let at = |along: f64| {
                let (fx, fy) = self.frequencies(along, 0.5 * (point as f64 + 0.5) / points as f64);
                band.at(fx, fy)
            };
            let (high, low) = (at(0.5), at(-0.5));
            let slope_change = (high - at(0.5 - NUDGE) + low - at(NUDGE - 0.5)) / NUDGE;
            jump += (high - low).norm_sqr() / points as f64;
            kink += slope_change.norm_sqr() / points as f64;
        }
        let energy = self.allowed_energy();
        (jump / (TAU.powi(2) * energy)).max((kink / (3.0 * TAU.powi(4) * energy)).cbrt())
    }

    fn allowed_energy(&self) -> f64 {
        (self.tolerance / NOISE_PEAK).powi(2)
    }

    /// A painted response has no formula, so its taps are measured, one line of the mask at a time.
    fn mask(&self, mask: &Mask) -> f64 {
        let length = (2 * mask.size[self.axis]).next_power_of_two().max(4096);
        let lines = mask.size[1 - self.axis].div_ceil(2);
        let fft = FftPlanner::new().plan_fft_forward(length);
        let taps = |line: usize| -> Vec<f64> {
            let across = 0.5 * line as f64 / lines as f64;
            let gain = |k: usize| {
                let (fx, fy) =
                    self.frequencies(signed_bin(k, length) as f64 / length as f64, across);
                Complex64::from(mask.at(fx, fy) / length as f64)
            };
            let mut points: Vec<_> = (0..length).map(gain).collect();
            fft.process(&mut points);
            points[..length / 2].iter().map(|tap| tap.norm_sqr()).collect()
        };
        let add = |a: Vec<f64>, b: Vec<f64>| a.iter().zip(b).map(|(a, b)| a + b).collect();
        let energies =
            workers::COMPUTE.run(|| (0..=lines).into_par_iter().map(taps).reduce_with(add));
        let (energies, through_zero) = (energies.unwrap_or_default(), taps(0));

        let (mut energy, mut sum) = (0.0, 0.0);
        let last_needed = (0..length / 2).rfind(|&tap| {
            energy += energies[tap] / lines as f64;
            sum += through_zero[tap].sqrt();
            energy > self.allowed_energy() || sum > self.tolerance
        });
        match last_needed.unwrap_or(0) {
            // Taps this far out have wrapped round in the measurement itself.
            tap if tap > length / 4 => f64::INFINITY,
            tap => tap as f64,
        }
    }
}
