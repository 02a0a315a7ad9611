//! What deconvolution sees beyond a frame's edges and a tile's.
//!
//! It amplifies whatever the PSF cannot have produced, such as a mirrored edge, into ripples across
//! the picture. So the picture's slope at each edge carries on for the PSF's radius and is blurred by
//! the PSF, and each tile's margins fade to the mean along a ramp that the PSF has blurred too.

use std::collections::BTreeMap;
use std::f64::consts::FRAC_PI_2;

use super::{Psf, TileAxis, Tiling, wrapped_bin};

/// A border is smooth enough for this many taps to stand for any PSF.
const MOST_TAPS: usize = 256;

/// As in kernels/border.cu.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, cust::DeviceCopy)]
pub struct Tap {
    pub x: i32,
    pub y: i32,
    pub weight: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Border {
    /// Samples added on each side. Further out, the blurred edge no longer changes.
    pub size: [usize; 2],
    pub taps: Vec<Tap>,
    /// The picture's share of each point of a tile, across and down.
    pub fades: [Vec<f32>; 2],
}

impl Border {
    pub fn new(psf: &Psf, step: [usize; 2], tiling: &Tiling) -> Self {
        let mut merged = BTreeMap::<[isize; 2], f64>::new();
        for (at, weight) in psf.taps() {
            let nearest = |axis: usize| (at[axis] as f64 / step[axis] as f64).round() as isize;
            *merged.entry([nearest(0), nearest(1)]).or_default() += weight;
        }
        let taps: Vec<_> = merged.into_iter().collect();
        let radius = |axis: usize| psf.radius(axis).div_ceil(step[axis]);
        let tap = |(at, weight): ([isize; 2], f64)| Tap {
            x: at[0] as i32,
            y: at[1] as i32,
            weight: weight as f32,
        };
        Self {
            size: [2 * radius(0) + 1, 2 * radius(1) + 1],
            fades: [fade(&tiling.x, radius(0), &taps, 0), fade(&tiling.y, radius(1), &taps, 1)],
            taps: thinned(taps).into_iter().map(tap).collect(),
        }
    }
}

/// Picks taps at equal steps of the running weight.
fn thinned(taps: Vec<([isize; 2], f64)>) -> Vec<([isize; 2], f64)> {
    if taps.len() <= MOST_TAPS {
        return taps;
    }
    let mut owed = 0.5;
    let pick = |(at, weight): ([isize; 2], f64)| {
        owed += weight * MOST_TAPS as f64;
        let shares = owed.floor();
        owed -= shares;
        (shares != 0.0).then_some((at, shares / MOST_TAPS as f64))
    };
    taps.into_iter().filter_map(pick).collect()
}

fn fade(tile: &TileAxis, radius: usize, taps: &[([isize; 2], f64)], axis: usize) -> Vec<f32> {
    // Short of the margin by the radius, so that the blurred ramp stays out of the kept samples.
    let ramp_length = (tile.margin - radius) as f64;
    let ramp = |point: usize| {
        let from_end = point.min(tile.size - 1 - point) as f64 + 0.5;
        (FRAC_PI_2 * (from_end / ramp_length).min(1.0)).sin().powi(2)
    };
    let mut profile = BTreeMap::<isize, f64>::new();
    for (at, weight) in taps {
        *profile.entry(at[axis]).or_default() += weight;
    }
    let blurred = |point: isize| {
        let share = |(offset, weight): (&isize, &f64)| {
            weight * ramp(wrapped_bin(point - offset, tile.size))
        };
        profile.iter().map(share).sum::<f64>() as f32
    };
    (0..tile.size as isize).map(blurred).collect()
}
