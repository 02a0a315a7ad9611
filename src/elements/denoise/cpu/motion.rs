//! Block matching: for each cell of one picture, where the window round it lies in another.

use rayon::prelude::*;

use super::super::steps::{Pair, Starts};
use super::super::tuning::{BALLOT, BOWL, SMOOTHING};
use super::map::{Map, nearest};
use crate::kernels::denoise::{HINT_DISTANCE, LONGEST_HINT, Matching, REACH, STARTS, WINDOW};
use crate::lanes::{LANES, Lanes, widest};

const _: () = assert!(WINDOW == LANES);
const SEARCHED_SIDE: usize = WINDOW + 2 * REACH;

/// One cell's window, and the picture that it is sought in.
struct Matcher<'a> {
    window: [Lanes; WINDOW],
    corner: [i32; 2],
    other: &'a Map,
    matching: Matching,
}

type Spare = [f32; SEARCHED_SIDE * SEARCHED_SIDE];

impl<'m> Matcher<'m> {
    #[inline(always)]
    fn new(
        [current, other]: [&'m Map; 2],
        matching: Matching,
        cell: [i32; 2],
        spare: &mut Spare,
    ) -> Self {
        let corner = cell.map(|index| index * matching.cell + (matching.cell - WINDOW as i32) / 2);
        let (area, stride) = current.area(corner, [WINDOW; 2], spare);
        let mut window = [Lanes::ZERO; WINDOW];
        for (y, line) in window.iter_mut().enumerate() {
            *line = Lanes::load(area, y * stride);
        }
        Self { window, corner, other, matching }
    }

    #[inline(always)]
    fn cost_in(&self, (area, stride): (&[f32], usize), u: usize, v: usize) -> f32 {
        let mut sums = [Lanes::ZERO; 2];
        for j in (0..WINDOW).step_by(2) {
            for (k, sum) in sums.iter_mut().enumerate() {
                let difference = self.window[j + k] - Lanes::load(area, (v + j + k) * stride + u);
                *sum += difference * difference;
            }
        }
        (sums[0] + sums[1]).sum()
    }

    /// The part of the other picture that vectors within `reach` of this one lead to.
    #[inline(always)]
    fn area<'a>(
        &'a self,
        [u, v]: [i32; 2],
        reach: usize,
        spare: &'a mut Spare,
    ) -> (&'a [f32], usize) {
        let corner = [self.corner[0] + u - reach as i32, self.corner[1] + v - reach as i32];
        self.other.area(corner, [WINDOW + 2 * reach; 2], spare)
    }

    /// The window's squared difference from some rows, less what a change of brightness explains.
    #[inline(always)]
    fn variation(&self, row: impl Fn(usize) -> Lanes) -> f32 {
        let (mut squares, mut sums) = (Lanes::ZERO, Lanes::ZERO);
        for (j, line) in self.window.iter().enumerate() {
            let difference = *line - row(j);
            squares += difference * difference;
            sums += difference;
        }
        squares.sum() - sums.sum().powi(2) / (WINDOW * WINDOW) as f32
    }

    /// Returns the best vector within reach, and the cell's vote.
    #[inline(always)]
    fn search(&self, spare: &mut Spare) -> ([f32; 2], f32) {
        let (area, stride) = self.area([0, 0], REACH, spare);
        let (mut least, mut best) = (f32::INFINITY, ([0.0; 2], 0.0));
        for u in 0..=2 * REACH {
            for v in 0..=2 * REACH {
                let cost = self.variation(
                    #[inline(always)]
                    |j| Lanes::load(area, (v + j) * stride + u),
                );
                let charged =
                    cost + self.matching.step_cost * (u.abs_diff(REACH) + v.abs_diff(REACH)) as f32;
                if charged < least {
                    (least, best) =
                        (charged, ([u as f32 - REACH as f32, v as f32 - REACH as f32], cost));
                }
            }
        }
        let (detail, noise) = (
            self.variation(
                #[inline(always)]
                |_| Lanes::all(self.window[0].0[0]),
            ),
            self.matching.noise_cost,
        );
        let against = if detail > noise { BALLOT.if_found } else { BALLOT.if_blank };
        (best.0, if best.1 > noise + BALLOT.mismatch * detail { 1.0 } else { -against })
    }

    /// Takes the best of `starts`, whose first is no motion, and then the best of the 3×3 round that.
    #[inline(always)]
    fn refine(
        &self,
        starts: [[i32; 2]; STARTS],
        finds_fractions: bool,
        spare: &mut Spare,
    ) -> [f32; 2] {
        let (mut least, mut start) = (f32::INFINITY, [0; 2]);
        if starts != [[0; 2]; STARTS] {
            for (k, trial) in starts.into_iter().enumerate() {
                // Neighbours mostly agree.
                if starts[..k].contains(&trial) {
                    continue;
                }
                let bonus = if k == 0 { self.matching.stillness_bonus } else { 0.0 };
                let cost = self.cost_in(self.area(trial, 0, spare), 0, 0) - bonus;
                if cost < least {
                    (least, start) = (cost, trial);
                }
            }
        }

        // With room for the neighbours of the 3×3's outer ones.
        let area = self.area(start, 2, spare);
        let mut costs = [[0.0; 3]; 3];
        for k in 0..9 {
            costs[k / 3][k % 3] = self.cost_in(area, k % 3 + 1, k / 3 + 1);
        }
        let (mut least, mut best) = (costs[1][1], [1, 1]);
        for k in 0..9_usize {
            let distance = ((k % 3).abs_diff(1) + (k / 3).abs_diff(1)) as f32;
            let cost = costs[k / 3][k % 3] + self.matching.step_cost * distance;
            if cost < least {
                (least, best) = (cost, [k % 3, k / 3]);
            }
        }

        let whole = [0, 1].map(|axis| (start[axis] + best[axis] as i32 - 1) as f32);
        if !finds_fractions {
            return whole;
        }
        let (mut slopes, mut curvatures) = ([0.0; 2], [0.0; 2]);
        for axis in 0..2 {
            let mut sides = [0.0; 2];
            for (side, cost) in sides.iter_mut().enumerate() {
                let mut place = [best[0] + 1, best[1] + 1];
                place[axis] = best[axis] + 2 * side;
                *cost = match place {
                    [u @ 1..=3, v @ 1..=3] => costs[v - 1][u - 1],
                    [u, v] => self.cost_in(area, u, v),
                };
            }
            let ([before, after], middle) = (sides, costs[best[1]][best[0]]);
            slopes[axis] = 0.5 * (before - after);
            curvatures[axis] = (before + after - 2.0 * middle).max(0.0) + self.matching.stiffness;
        }
        let diagonals = (costs[0][0] + costs[2][2]) - (costs[0][2] + costs[2][0]);
        let [u, v] = lowest_point(slopes, curvatures, diagonals);
        [whole[0] + u, whole[1] + v]
    }
}

/// Of the bowl with these downward slopes and curvatures across and down.
#[inline(always)]
fn lowest_point(slopes: [f32; 2], curvatures: [f32; 2], diagonals: f32) -> [f32; 2] {
    // Only ratios matter, and the costs of 16 bits would overflow in products.
    let scale = 1.0 / (curvatures[0] + curvatures[1]);
    let [[u, v], [uu, vv]] = [slopes, curvatures].map(|pair| pair.map(|value| value * scale));
    let most = BOWL.most_twist * (uu * vv).sqrt();
    let twist = (BOWL.twist * diagonals * scale).min(most).max(-most);
    let longest = BOWL.longest_fraction;
    [u * vv - twist * v, v * uu - twist * u]
        .map(|fraction| (fraction / (uu * vv - twist * twist)).clamp(-longest, longest))
}

pub fn search((pictures, matching): Pair<Map>, vectors: &mut Map, votes: &mut Map) {
    let rows = vectors
        .values
        .par_chunks_mut(2 * votes.width)
        .zip(votes.values.par_chunks_mut(votes.width));
    rows.enumerate().for_each(|(j, (vectors, votes))| {
        widest(
            #[inline(always)]
            || {
                let mut spare: Spare = [0.0; _];
                for ((i, vector), vote) in (0..).zip(vectors.as_chunks_mut().0).zip(votes) {
                    (*vector, *vote) = Matcher::new(pictures, matching, [i, j as i32], &mut spare)
                        .search(&mut spare);
                }
            },
        )
    });
}

pub fn refine((pictures, matching): Pair<Map>, starts: Starts<Map>, vectors: &mut Map) {
    let Starts { coarse: (coarse, shift), hints, finds_fractions } = starts;
    let (factor, longest) = (1_i32 << shift, LONGEST_HINT as i32);
    vectors.fill_bands(
        1,
        #[inline(always)]
        |j, row| {
            let mut spare: Spare = [0.0; _];
            for (i, vector) in (0..).zip(row.as_chunks_mut().0) {
                let mut starts = [[0; 2]; STARTS];
                for (k, start) in (0..).zip(&mut starts[1..5]) {
                    let [u, v] = coarse.vector(
                        ((i - factor / 2) >> shift) + k % 2,
                        ((j - factor / 2) >> shift) + k / 2,
                    );
                    *start = [nearest(u * factor as f32), nearest(v * factor as f32)];
                }
                if let Some((hints, scale)) = hints {
                    for (side, start) in (-1..).zip(&mut starts[5..]) {
                        let offset = side * HINT_DISTANCE as i32;
                        let [u, v] = hints.vector(i + offset, j + offset);
                        *start = [
                            nearest(scale * u).clamp(-longest, longest),
                            nearest(scale * v).clamp(-longest, longest),
                        ];
                    }
                }
                let matcher = Matcher::new(pictures, matching, [i, j], &mut spare);
                *vector = matcher.refine(starts, finds_fractions, &mut spare);
            }
        },
    );
}

/// Averages each vector with those of its neighbours that nearly agree.
pub fn smooth(vectors: &Map, smoothed: &mut Map) {
    smoothed.fill_bands(1, |j, row| {
        for (i, result) in (0..).zip(row.as_chunks_mut().0) {
            let own = vectors.vector(i, j);
            let (mut u, mut v, mut total) = (0.0, 0.0, 0.0);
            for k in 0..9 {
                let other = vectors.vector(i + k % 3 - 1, j + k / 3 - 1);
                let squared = (other[0] - own[0]).powi(2) + (other[1] - own[1]).powi(2);
                let weight = 1.0 / (1.0 + SMOOTHING.strictness * squared * squared);
                (u, v, total) = (u + weight * other[0], v + weight * other[1], total + weight);
            }
            let (u, v) = (u / total, v / total);
            let squared = u * u + v * v;
            let kept = squared / (squared + SMOOTHING.stillness);
            *result = [u * kept, v * kept];
        }
    });
}
