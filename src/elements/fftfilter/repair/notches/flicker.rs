//! The bands that a flickering lamp leaves on a sensor that is read row by row.
//!
//! They are too coarse for a notch, which would take the picture's own shapes with them, and they multiply
//! the picture. But they show clearly in the steps between rows, taken as percentages. A periodic wave is
//! fitted to those, afresh in each frame because the bands roll, and the rows are divided by its integral.
//! Hum that is added to the picture fits the steps in levels better, and is subtracted.

use std::f32::consts::TAU;
use std::ops::RangeInclusive;
use std::sync::Arc;

use once_cell::sync::Lazy;
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftDirection};

use super::peaks::Peak;
use super::plan::Correction;
use super::search::{Findings, Search};
use super::steps::Crossing;
use crate::kernels::fftfilter::{FLICKER_STEPS, Step};
use crate::numeric::quantile;

/// How many bands there may be down the frame.
const BANDS: RangeInclusive<f32> = 4.5..=32.0;
/// A dimmed LED's wave is nearly square.
const HARMONICS: usize = 5;
const ROUNDS: usize = 5;
/// Of the fundamental to the scatter of the steps round the wave. Scenery reaches about 1.
const LEAST_CLARITY: f32 = 1.6;
/// Of the wave, that each quarter of the frame must show.
const LEAST_SHARE: f32 = 0.6;
/// The fundamental's amplitude in percent. More than this is a pattern in the scene.
const DEPTHS: RangeInclusive<f32> = 1.0..=70.0;

static FFT: Lazy<Arc<dyn Fft<f32>>> = Lazy::new(|| {
    fft_plans::SinglePlanner::default().plan(4 * FLICKER_STEPS, FftDirection::Forward)
});

/// The real part of the sum of `harmonics[h] exp(2πi (h + 1) frequency t)`, for step `t`.
struct Fit {
    frequency: f32,
    harmonics: [Complex32; HARMONICS],
    clarity: f32,
}

impl Fit {
    /// Least squares, with less and less weight on the steps that are edges in the scene.
    fn new(steps: &[Step], least_clarity: f32) -> Option<Self> {
        let usual_variance = quantile(steps.iter().map(|step| step.variance), 0.5);
        let trust: Vec<_> =
            steps.iter().map(|step| 1.0 / (step.variance + usual_variance)).collect();
        let limit = 4.0 * quantile(steps.iter().map(|step| step.size.abs()), 0.75);
        let sizes: Vec<_> = steps.iter().map(|step| step.size.clamp(-limit, limit)).collect();
        let mut mean = dot(&trust, |t| sizes[t]) / dot(&trust, |_| 1.0);
        let frequency = strongest_frequency(
            sizes.iter().zip(&trust).map(|(size, trust)| (size - mean) * trust),
        )?;

        let mut fit = Self { frequency, harmonics: Default::default(), clarity: 0.0 };
        let (mut weights, mut errors) = (trust.clone(), sizes.clone());
        let middle = steps.len() as f32 / 2.0;
        for round in 0..ROUNDS {
            let (total, turns) = (dot(&weights, |_| 1.0), fit.turns(steps.len()));
            let mut phases = turns.clone();
            let (mut wave, mut slope) = (vec![0.0; steps.len()], vec![0.0; steps.len()]);
            for t in 0..steps.len() {
                let size = if round == 0 { sizes[t] } else { steps[t].size };
                errors[t] =
                    size - mean - if round == 0 { 0.0 } else { sum(&fit.harmonics, turns[t]) };
            }
            // Most frames have no flicker, and end after the first round's fundamental.
            let count = if round == 0 { 1 } else { HARMONICS.min((0.45 / fit.frequency) as usize) };
            for (order, harmonic) in (1u8..).zip(&mut fit.harmonics[..count]) {
                let change = 2.0 / total
                    * Complex32::new(
                        dot(&weights, |t| errors[t] * phases[t].re),
                        dot(&weights, |t| -errors[t] * phases[t].im),
                    );
                *harmonic += change;
                for t in 0..steps.len() {
                    errors[t] -= (change * phases[t]).re;
                    wave[t] += (*harmonic * phases[t]).re;
                    slope[t] -=
                        (*harmonic * phases[t]).im * TAU * f32::from(order) * (t as f32 - middle);
                    phases[t] *= turns[t];
                }
            }
            let scatter = 1.48 * quantile(errors.iter().map(|error| error.abs()), 0.5) + 0.02;
            fit.clarity = fit.harmonics[0].norm() / scatter;
            if fit.clarity < least_clarity * if round + 1 < ROUNDS { 0.5 } else { 1.0 } {
                return None;
            }
            for ((weight, trust), error) in weights.iter_mut().zip(&trust).zip(&errors) {
                *weight = trust / (1.0 + (error / (2.0 * scatter)).powi(2));
            }
            if round + 1 == ROUNDS {
                let quarter = steps.len().div_ceil(4);
                let shows = |(index, weights): (usize, &[f32])| {
                    let (wave, errors) = (&wave[index * quarter..], &errors[index * quarter..]);
                    dot(weights, |t| wave[t] * (wave[t] * (1.0 - LEAST_SHARE) + errors[t])) > 0.0
                };
                return weights.chunks(quarter).enumerate().all(shows).then_some(fit);
            }

            // Newton's step for the frequency, which keeps the phase in the middle.
            mean += dot(&weights, |t| errors[t]) / dot(&weights, |_| 1.0);
            let most = 0.2 / steps.len() as f32;
            let shift = dot(&weights, |t| errors[t] * slope[t])
                / (dot(&weights, |t| slope[t] * slope[t]) + 1e-20);
            let shift = shift.clamp(-most, most);
            fit.frequency += shift;
            for (order, harmonic) in (1u8..).zip(&mut fit.harmonics) {
                *harmonic *= Complex32::cis(-TAU * shift * middle * f32::from(order));
            }
        }
        None
    }

    /// The fundamental's phase at each of `count` steps.
    fn turns(&self, count: usize) -> Vec<Complex32> {
        turns(0.0, self.frequency).take(count).collect()
    }

    /// The harmonics of the wave that has these steps, if on average they start `lateness` of a step late.
    fn integral(&self, lateness: f32) -> [Complex32; HARMONICS] {
        std::array::from_fn(|index| {
            let angle = TAU * self.frequency * (index + 1) as f32;
            let step = (Complex32::cis(angle) - 1.0) * Complex32::cis(angle * lateness);
            self.harmonics[index] * step.conj() / (step.norm_sqr() + 1e-9)
        })
    }
}

fn dot(weights: &[f32], value: impl Fn(usize) -> f32) -> f32 {
    weights.iter().enumerate().map(|(t, weight)| weight * value(t)).sum()
}

/// Points round the unit circle. `start` and `step` are in cycles.
fn turns(start: f32, step: f32) -> impl Iterator<Item = Complex32> {
    let step = Complex32::cis(TAU * step);
    std::iter::successors(Some(Complex32::cis(TAU * start)), move |turn| Some(turn * step))
}

fn sum(harmonics: &[Complex32; HARMONICS], turn: Complex32) -> f32 {
    harmonics.iter().rev().fold(Complex32::ZERO, |higher, harmonic| (higher + harmonic) * turn).re
}

/// In cycles for each value, within `BANDS`.
fn strongest_frequency(values: impl Iterator<Item = f32>) -> Option<f32> {
    let mut spectrum: Vec<_> = values.map(Complex32::from).collect();
    let bins_a_band = FFT.len() as f32 / spectrum.len() as f32;
    spectrum.resize(FFT.len(), Complex32::ZERO);
    FFT.process(&mut spectrum);
    let [first, last] = [BANDS.start(), BANDS.end()].map(|bands| (bands * bins_a_band) as usize);
    let power = |bin: usize| spectrum[bin].norm_sqr();
    let bin = (first..=last.min(FFT.len() / 4)).max_by(|a, b| power(*a).total_cmp(&power(*b)))?;
    (power(bin) > power(bin - 1).max(power(bin + 1))).then(|| bin as f32 / FFT.len() as f32)
}

pub struct Flicker {
    /// Whether it multiplies the picture, as against being added.
    pub is_gain: bool,
    pub bands: f64,
    /// In cycles per luma pixel.
    frequency: f32,
    /// In levels, or in hundredths of the gain's logarithm.
    harmonics: [Complex32; HARMONICS],
}

impl Flicker {
    /// Flicker that `was_there` in the last frame need be less clear.
    pub fn find(
        rows: &Crossing,
        findings: &Findings,
        sensitivity: f64,
        was_there: bool,
    ) -> Option<Self> {
        let ease = (0.5 - sensitivity as f32).exp2() * if was_there { 0.7 } else { 1.0 };
        let gain = Fit::new(&findings.ratios, LEAST_CLARITY * ease)?;
        if !DEPTHS.contains(&gain.integral(0.0)[0].norm()) {
            return None;
        }
        // On an even grey the two fit alike, and either will do.
        let offset = Fit::new(&findings.steps, 1.2 * gain.clarity);
        let (is_gain, fit) = (offset.is_none(), offset.unwrap_or(gain));
        let per_row = fit.frequency / rows.spacing as f32;
        Some(Self {
            is_gain,
            bands: (per_row * rows.group.height as f32).into(),
            frequency: per_row / rows.group.step[1] as f32,
            harmonics: fit.integral(0.5 - 0.5 / rows.spacing as f32),
        })
    }

    /// Whether `peak` is one of its harmonics.
    pub fn explains(&self, peak: &Peak) -> bool {
        (1..=HARMONICS)
            .any(|order| peak.cycles_to([0.0, f64::from(self.frequency) * order as f64]) < 2.0)
    }

    pub fn correction(&self, search: &Search) -> Correction {
        let mut correction = Correction::new(&search.layout, false, search.luma_only);
        // The lamp's mean brightness is what the picture keeps.
        let over_a_cycle = turns(0.0, 1.0 / 32.0).take(32);
        let mean_gain =
            over_a_cycle.map(|turn| (sum(&self.harmonics, turn) / 100.0).exp()).sum::<f32>() / 32.0;
        for lines in &mut correction.lines {
            let height = lines.group.height;
            for (index, component) in
                search.layout.components[lines.group.components.clone()].iter().enumerate()
            {
                // Subsampled chroma lies between luma's rows.
                let step = component.step[1] as f32;
                let first = if component.is_chroma {
                    (step - 1.0) / 2.0
                } else {
                    component.first_row as f32
                };
                let wave = turns(first * self.frequency, step * self.frequency)
                    .map(|turn| sum(&self.harmonics, turn));
                if self.is_gain {
                    let gains = &mut lines.row_gains[index * height..][..height];
                    gains
                        .iter_mut()
                        .zip(wave)
                        .for_each(|(gain, wave)| *gain = mean_gain * (-wave / 100.0).exp());
                } else if !component.is_chroma {
                    let offsets = &mut lines.offsets[1][index * height..][..height];
                    offsets.iter_mut().zip(wave).for_each(|(offset, wave)| *offset = wave);
                }
            }
        }
        correction
    }
}
