//! A Gaussian low-pass or high-pass of short reach, as a plain convolution.
//!
//! A Gaussian is the product of one across and one down. So 13 taps on each axis do the work of 13×13, for
//! less arithmetic than an FFT and with no margins to throw away.

use std::f64::consts::TAU;

use super::reach::{RESTORED_ON_STRIPES, reach_of_direct_taps};
use super::{PassBand, Response, Slope};
use crate::kernels::fftfilter::{DIRECT_RADII, DIRECT_TAPS, Taps};

/// Frequencies from zero to Nyquist's, over which a tap is summed.
const POINTS: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub struct Direct {
    pub radius: usize,
    pub taps: Taps,
}

impl Direct {
    /// `None` for any other response, or if it reaches too far. `step` is in luma pixels, and `maximum` is the
    /// largest level.
    pub fn new(response: &Response, step: [usize; 2], maximum: u32) -> Option<Self> {
        let PassBand::Radial {
            shape: Slope::Gaussian,
            remove_below,
            keep_below,
            is_inverted: false,
        } = response.band
        else {
            return None;
        };
        let (cutoff, own, gain) = match (remove_below, keep_below) {
            (None, Some(cutoff)) => (cutoff, response.stop_gain, response.gain_range()),
            (Some(cutoff), None) => (cutoff, response.pass_gain, -response.gain_range()),
            _ => return None,
        };
        let reach = [0, 1].map(|axis| reach_of_direct_taps(response, step, maximum, axis));
        let radius = *DIRECT_RADII.iter().find(|radius| reach[0].max(reach[1]) <= **radius)?;
        let across = taps(cutoff * step[0] as f64, radius);
        let down = if step[1] == step[0] { across } else { taps(cutoff * step[1] as f64, radius) };
        let taps = Taps {
            across: across.map(|tap| tap as f32),
            down: down.map(|tap| (tap * gain) as f32),
            own: own as f32,
        };
        Some(Self { radius, taps })
    }
}

/// For a cutoff in cycles per sample.
fn taps(cutoff: f64, radius: usize) -> [f64; DIRECT_TAPS] {
    let gain = |frequency: f64| Slope::Gaussian.low_pass(frequency, 0.0, cutoff);
    let mut taps = [0.0; DIRECT_TAPS];
    for frequency in (0..POINTS).map(|point| (point as f64 + 0.5) / (2 * POINTS) as f64) {
        // Each cosine follows from the two before it.
        let first = (TAU * frequency).cos();
        let scale = gain(frequency) / POINTS as f64;
        let (mut before, mut term) = (scale * first, scale);
        for tap in &mut taps[..=radius] {
            *tap += term;
            (before, term) = (term, 2.0 * first * term - before);
        }
    }
    // The kink at the Nyquist frequency leaves faint taps of alternating sign far out, which add up on fine stripes.
    let sign = |tap: usize| if tap.is_multiple_of(2) { 1.0 } else { -1.0 };
    let on_stripes = 2.0 * (0..=radius).map(|tap| sign(tap) * taps[tap]).sum::<f64>() - taps[0];
    let restored = RESTORED_ON_STRIPES * (gain(0.5) - on_stripes) / (2 * radius + 1) as f64;
    (0..=radius).for_each(|tap| taps[tap] += sign(tap) * restored);
    // The taps share the weight of those that were cut off, so that a flat area keeps its level.
    let missing = 1.0 + taps[0] - 2.0 * taps.iter().sum::<f64>();
    taps[..=radius].iter_mut().for_each(|tap| *tap += missing / (2 * radius + 1) as f64);
    taps
}
