//! Moves another frame's canvas into line with the current one.

use std::array::from_fn;

use rayon::prelude::*;

use super::super::steps::{Averaged, Motion};
use super::super::tuning::SPLINE;
use super::map::{FRESH_STATE, Map, USELESS_STATE, nearest};
use crate::kernels::denoise::{STATE_FLOATS, Scale};
use crate::lanes::{Lanes, one_turn_at_a_time, widest};

const TAPS: usize = 6;
const REACHED: usize = 4 + TAPS - 1;

/// The taps across, and from lane 8 on those down.
#[inline(always)]
fn taps(fractions: [f32; 2]) -> Lanes {
    const DISTANCES: [usize; 8] = [2, 1, 0, 0, 1, 2, 0, 0];
    let t = Lanes::each(|lane| fractions[lane / 8])
        * Lanes::each(|lane| [1.0, -1.0][usize::from(lane % 8 > 2)])
        + Lanes::each(|lane| f32::from(lane % 8 > 2));
    let [a, b, c, d] = from_fn(|term| Lanes::each(|lane| SPLINE[4 * DISTANCES[lane % 8] + term]));
    ((a * t + b) * t + c) * t + d
}

/// The sum of six runs of four samples, each times its tap.
#[inline(always)]
fn weighted(taps: &[f32], run: impl Fn(usize) -> [f32; 4]) -> [f32; 4] {
    let mut sums = [0.0; 4];
    for (k, tap) in taps[..TAPS].iter().enumerate() {
        let run = run(k);
        sums = from_fn(|i| sums[i] + run[i] * tap);
    }
    sums
}

/// Each 4×4 has its own vector, and gets the state of the four blocks that cover where it came from.
pub fn warp(
    motion: &Motion<Map>,
    scale: Scale,
    source: &Map,
    states: Option<&Map>,
    warped: &mut Averaged<Map>,
) {
    if motion.verdict.values[0] > 0.0 {
        warped.canvas.values.fill(0.0);
        return warped.states.fill_states(USELESS_STATE);
    }
    let tiles = warped.states.width;
    let bands = warped.canvas.values.par_chunks_mut(16 * tiles);
    let rows = bands.zip(warped.states.values.par_chunks_mut(STATE_FLOATS * tiles));
    rows.enumerate().for_each(|(j, (band, warped_states))| {
        widest(
            #[inline(always)]
            || {
                let (j, quads) = (j as i32, band.as_chunks_mut::<4>().0);
                let (mut spare, mut lines) = ([0.0; REACHED * REACHED], [[0.0; 4]; REACHED]);
                let vectors: Vec<_> = (0..tiles as i32)
                    .map(
                        #[inline(always)]
                        |i| motion.at(scale, 4 * i + 2, 4 * j + 2),
                    )
                    .collect();
                for ((i, [u, v]), state) in (0..).zip(vectors).zip(warped_states.as_chunks_mut().0)
                {
                    let (left, top) = (u.floor(), v.floor());
                    // Kept whole, so that the compiler does not work out each tap on its own.
                    let taps = std::hint::black_box(taps([u - left, v - top])).0;
                    let corner = [4 * i + left as i32 - 2, 4 * j + top as i32 - 2];
                    let (area, stride) = source.area_by::<4>(corner, [REACHED; 2], &mut spare);
                    for (y, line) in lines.iter_mut().enumerate() {
                        let row = &area[y * stride..][..REACHED];
                        *line = weighted(&taps, |k| from_fn(|x| row[k + x]));
                        one_turn_at_a_time();
                    }
                    for y in 0..4 {
                        quads[y * tiles + i as usize] = weighted(&taps[8..], |k| lines[y + k]);
                    }
                    let (i, j) = (i + nearest(0.25 * u) + 1, j + nearest(0.25 * v) + 1);
                    *state = states.map_or(FRESH_STATE, |states| states.state_around(i, j));
                }
            },
        )
    });
}
