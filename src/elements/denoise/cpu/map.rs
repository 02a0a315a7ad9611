//! Maps of floats in host memory. Beyond its edges, a map repeats them.

use rayon::prelude::*;

use super::super::steps::{Motion, Shape, Stamp};
use crate::kernels::denoise::{MARGIN, MOTION_TOLERANCE, STATE_FLOATS, Scale, USELESS};
use crate::lanes::widest;

pub type State = [f32; STATE_FLOATS];
/// That of a single frame, and that of one which counts for nothing.
pub const FRESH_STATE: State = [1.0, 0.0, 0.0, 0.0];
pub const USELESS_STATE: State = [USELESS as f32, 0.0, 0.0, 0.0];

#[derive(PartialEq)]
pub struct Map {
    pub values: Vec<f32>,
    pub width: usize,
    pub height: usize,
}

#[inline(always)]
pub fn within(position: i32, length: usize) -> usize {
    (position.max(0) as usize).min(length - 1)
}

/// Ties go to the even neighbour, as on the GPU.
#[inline(always)]
pub fn nearest(value: f32) -> i32 {
    value.round_ties_even() as i32
}

/// A place on a channel's canvas, as one on the first channel's.
#[inline(always)]
pub fn on_guide(position: i32, step: i32) -> i32 {
    (position - MARGIN as i32) * step + MARGIN as i32
}

impl Map {
    pub fn new(shape: Shape) -> Self {
        Self { values: vec![0.0; shape.floats()], width: shape.1[0], height: shape.1[1] }
    }

    #[inline(always)]
    pub fn row(&self, y: i32) -> &[f32] {
        &self.values[within(y, self.height) * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn at(&self, x: i32, y: i32) -> f32 {
        self.row(y)[within(x, self.width)]
    }

    /// The mean of the four entries that meet at the top left corner of this one.
    #[inline(always)]
    pub fn around(&self, x: i32, y: i32) -> f32 {
        0.25 * ((self.at(x - 1, y - 1) + self.at(x, y - 1)) + (self.at(x - 1, y) + self.at(x, y)))
    }

    #[inline(always)]
    pub fn vector(&self, x: i32, y: i32) -> [f32; 2] {
        self.values.as_chunks().0[within(y, self.height) * self.width + within(x, self.width)]
    }

    #[inline(always)]
    pub fn state(&self, x: i32, y: i32) -> State {
        self.values.as_chunks().0[within(y, self.height) * self.width + within(x, self.width)]
    }

    #[inline(always)]
    pub fn state_around(&self, x: i32, y: i32) -> State {
        let (a, b) = (self.state(x - 1, y - 1), self.state(x, y - 1));
        let (c, d) = (self.state(x - 1, y), self.state(x, y));
        std::array::from_fn(|i| 0.25 * ((a[i] + b[i]) + (c[i] + d[i])))
    }

    pub fn fill_states(&mut self, state: State) {
        self.values.as_chunks_mut().0.fill(state);
    }

    /// For the first channel at a quarter of its size.
    #[inline(always)]
    pub fn brightness(&self, scale: Scale, x: i32, y: i32) -> f32 {
        self.around(on_guide(x, scale.across) >> 2, on_guide(y, scale.down) >> 2)
    }

    /// A rectangle from `[x, y]` on, and its stride. One that crosses an edge is put together in `spare`.
    #[inline(always)]
    pub fn area<'a>(
        &'a self,
        corner: [i32; 2],
        size: [usize; 2],
        spare: &'a mut [f32],
    ) -> (&'a [f32], usize) {
        self.area_by::<1>(corner, size, spare)
    }

    /// The same, if beyond its sides the map repeats its outermost `RUN` columns.
    #[inline(always)]
    pub fn area_by<'a, const RUN: usize>(
        &'a self,
        [x, y]: [i32; 2],
        [width, height]: [usize; 2],
        spare: &'a mut [f32],
    ) -> (&'a [f32], usize) {
        let is_within_rows = x >= 0 && x as usize + width <= self.width;
        if is_within_rows && y >= 0 && y as usize + height <= self.height {
            return (&self.values[y as usize * self.width + x as usize..], self.width);
        }
        self.gather::<RUN>([x, y], width, &mut spare[..width * height]);
        (spare, width)
    }

    fn gather<const RUN: usize>(&self, [x, y]: [i32; 2], width: usize, area: &mut [f32]) {
        for (y, line) in (y..).zip(area.chunks_mut(width)) {
            let row = self.row(y);
            match row.get(x as usize..).and_then(|rest| rest.get(..width)) {
                Some(inside) => line.copy_from_slice(inside),
                None => (x..).zip(line).for_each(|(x, value)| {
                    *value = row
                        [within(x.div_euclid(RUN as i32), row.len() / RUN) * RUN + x as usize % RUN]
                }),
            }
        }
    }

    /// Calls `fill`, on all cores, with each band of so many rows and the number of its first.
    pub fn fill_bands(&mut self, rows: usize, fill: impl Fn(i32, &mut [f32]) + Sync) {
        let floats = self.values.len() / self.height * rows;
        self.values.par_chunks_mut(floats).enumerate().for_each(|(band, values)| {
            widest(
                #[inline(always)]
                || fill((band * rows) as i32, values),
            )
        });
    }
}

impl Motion<'_, Map> {
    /// At a place on a channel's canvas, in that channel's samples.
    #[inline(always)]
    pub fn at(&self, scale: Scale, x: i32, y: i32) -> [f32; 2] {
        let (cell, shift) = (self.cell as i32, self.cell.trailing_zeros());
        let (left, top) = (on_guide(x, scale.across), on_guide(y, scale.down));
        let own = self.vectors.vector(left >> shift, top >> shift);
        let (across, down) = (left - cell / 2, top - cell / 2);
        let (right, low) = (across & (cell - 1), down & (cell - 1));
        let (mut u, mut v, mut total) = (0.0, 0.0, 0.0);
        for (j, nearness_down) in [(0, cell - low), (1, low)] {
            for (i, nearness) in [(0, cell - right), (1, right)] {
                let other = self.vectors.vector((across >> shift) + i, (down >> shift) + j);
                let (du, dv) = (other[0] - own[0], other[1] - own[1]);
                let weight = (nearness * nearness_down) as f32
                    / (MOTION_TOLERANCE as f32 + (du * du + dv * dv).powi(2));
                (u, v, total) = (u + weight * du, v + weight * dv, total + weight);
            }
        }
        [(own[0] + u / total) / scale.across as f32, (own[1] + v / total) / scale.down as f32]
    }
}

impl Stamp<Map> {
    pub fn is_repeat(&self) -> bool {
        self.mark.values[0] != self.frame
    }
}
