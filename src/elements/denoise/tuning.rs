//! The transform and the constants that both back ends work by.
//!
//! The constants were fitted for PSNR on the `TUNED` clips of benches/denoise_clips.py. None is critical.

use std::array::from_fn;
use std::f64::consts::PI;

use once_cell::sync::Lazy;

use crate::kernels::denoise::{Ballot, Basis, Matching, Smoothing, Threshold, Trust, WINDOW};

/// The windows are these powers of a sine's arch.
const ANALYSIS_TAPER: f32 = 0.4;
const SYNTHESIS_TAPER: f32 = 0.5;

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

/// The six-tap cubic spline. The average is resampled for every frame, and four taps would blur it.
#[rustfmt::skip]
pub const SPLINE: [f32; 12] = [
    13.0 / 11.0, -453.0 / 209.0, -3.0 / 209.0, 1.0,
    -6.0 / 11.0, 270.0 / 209.0, -156.0 / 209.0, 0.0,
    1.0 / 11.0, -45.0 / 209.0, 26.0 / 209.0, 0.0,
];

pub const PAST_TRUST: Trust = Trust {
    own: 0.068,
    near: 0.049,
    all: 0.0138,
    allowance: 1.95,
    drift: 0.007,
    slow_drift: 0.25,
    novelty: 0.6,
};

pub const LATER_TRUST: Trust = Trust {
    own: 0.15,
    near: 0.108,
    all: 0.03,
    allowance: 4.8,
    drift: 0.007,
    slow_drift: 0.25,
    novelty: 0.6,
};

/// For an estimate that is the output, and for one that steers the Wiener filter.
pub const FINAL_THRESHOLD: Threshold = Threshold { own: 0.16, near: 0.038, allowance: 0.6 };
pub const STEERING_THRESHOLD: Threshold = Threshold { own: 0.12, near: 0.036, allowance: 0.55 };
/// A share is an upper bound, which a long average stays well under and a single frame does not.
pub const FRESHNESS: f32 = 0.6;

pub const WIENER_CAUTION: f32 = 0.55;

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
