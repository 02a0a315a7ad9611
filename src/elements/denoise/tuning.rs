//! The transform and the constants of the search for motion, which both back ends work by.
//!
//! The constants were fitted for PSNR on the `TUNED` clips of benches/denoise_clips.py. None is critical.

use std::array::from_fn;
use std::f64::consts::PI;

use once_cell::sync::Lazy;

use crate::kernels::denoise::{Ballot, Basis, Bowl, Matching, Smoothing, WINDOW};

/// The windows are these powers of a sine's arch. Together they are nearly a triangle, so that a
/// slope shows no steps where only the blocks' means are left of it.
const ANALYSIS_TAPER: f32 = 0.4;
const SYNTHESIS_TAPER: f32 = 0.8;

/// A windowed cosine transform whose blocks add up to the input when they lie 4 samples apart.
///
/// The window would leak a block's mean into its other coefficients, where it would pass for detail.
/// So that leak is taken out of each row of the analysis, and put back by the synthesis's first row.
pub static BASIS: Lazy<Basis> = Lazy::new(|| {
    let arch = |i: usize, power: f32| (PI * (i as f64 + 0.5) / 8.0).sin().powf(power.into());
    let cosine = |k: usize, i: usize| {
        (PI * (i as f64 + 0.5) * k as f64 / 8.0).cos() * if k == 0 { 0.125_f64.sqrt() } else { 0.5 }
    };
    let both = |i: usize| arch(i, ANALYSIS_TAPER + SYNTHESIS_TAPER);
    let mut analysis: [[f64; 8]; 8] =
        from_fn(|k| from_fn(|i| cosine(k, i) * arch(i, ANALYSIS_TAPER)));
    let mut synthesis: [[f64; 8]; 8] = from_fn(|k| {
        from_fn(|i| cosine(k, i) * arch(i, SYNTHESIS_TAPER) / (both(i) + both((i + 4) % 8)))
    });
    for k in 1..8 {
        let leak = analysis[k].iter().sum::<f64>() / analysis[0].iter().sum::<f64>();
        analysis[k] = from_fn(|i| analysis[k][i] - leak * analysis[0][i]);
        synthesis[0] = from_fn(|i| synthesis[0][i] + leak * synthesis[k][i]);
    }
    // White noise is to be as strong in each coefficient as in each sample.
    let norms = analysis.map(|row| row.iter().map(|entry| entry * entry).sum::<f64>().sqrt());
    Basis {
        analysis: from_fn(|n| (analysis[n / 4][n % 4] / norms[n / 4]) as f32),
        synthesis: from_fn(|n| (synthesis[n / 4][n % 4] * norms[n / 4]) as f32),
    }
});

/// Cubics that follow Lanczos's six taps and add up to 1. The average is resampled for every frame, so
/// four taps would blur it.
#[rustfmt::skip]
pub const SPLINE: [f32; 12] = [
    81.0 / 64.0, -149.0 / 64.0, 4.0 / 64.0, 1.0,
    -44.0 / 64.0, 101.0 / 64.0, -57.0 / 64.0, 0.0,
    15.0 / 64.0, -30.0 / 64.0, 15.0 / 64.0, 0.0,
];

pub const BOWL: Bowl = Bowl { twist: 0.35, most_twist: 0.8, longest_fraction: 0.7 };

pub const SMOOTHING: Smoothing = Smoothing { strictness: 4.0, stillness: 0.005 };

/// The votes are multiples of a quarter, so their sum is exact in any order.
pub const BALLOT: Ballot = Ballot { mismatch: 0.35, if_found: 2.0, if_blank: 0.25 };

/// In noise variances for each sample of a window.
const STEP_COST: f32 = 0.04;
const STILLNESS_BONUS: f32 = 0.05;
const NOISE_COST: f32 = 12.0;
const STIFFNESS: f32 = 0.04;

/// For a picture with noise of `variance` that has been halved so many times.
pub fn matching(cell: usize, variance: f32, halvings: usize) -> Matching {
    let unit = variance * ((WINDOW * WINDOW) >> (2 * halvings)) as f32;
    Matching {
        cell: cell as i32,
        step_cost: STEP_COST * unit,
        stillness_bonus: STILLNESS_BONUS * unit,
        stiffness: STIFFNESS * unit,
        noise_cost: NOISE_COST * unit,
    }
}
