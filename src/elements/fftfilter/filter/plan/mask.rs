//! A pass band painted as a picture, with zero frequency on pixel `size / 2`.

use std::ops::Range;

use crate::numeric::{quantile, wrapped_bin};

#[derive(Debug)]
pub struct Mask {
    pub size: [usize; 2],
    /// Whether it is its own mirror image from left to right.
    pub is_even: bool,
    /// White is `u16::MAX`.
    gains: Vec<u16>,
    /// The least and the most gain in each column.
    columns: Vec<[u16; 2]>,
}

/// Plans compare their responses on every frame, and a mask may have millions of pixels.
impl PartialEq for Mask {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Mask {
    /// `painted` goes from 0 to 1. Of each pixel and its mirror image through the centre, the darker counts.
    pub fn new([width, height]: [usize; 2], painted: impl Iterator<Item = f32>) -> Self {
        let mut gains = Vec::with_capacity(width * height);
        painted.for_each(|gain| gains.push((gain * f32::from(u16::MAX) + 0.5) as u16));
        let opposites =
            |side: usize| (0..side).map(move |index| (side / 2 * 2 + side - index) % side);
        let across: Vec<_> = opposites(width).collect();
        for (y, opposite_y) in opposites(height).enumerate() {
            for (x, opposite_x) in across.iter().enumerate() {
                let opposite = gains[opposite_y * width + opposite_x];
                gains[y * width + x] = gains[y * width + x].min(opposite);
            }
        }
        let mut columns = vec![[u16::MAX, 0]; width];
        for row in gains.chunks(width) {
            for ([least, most], gain) in columns.iter_mut().zip(row) {
                (*least, *most) = (*gain.min(least), *gain.max(most));
            }
        }
        let is_even = gains
            .chunks(width)
            .all(|row| row.iter().zip(&across).all(|(gain, x)| *gain == row[*x]));
        Self { size: [width, height], is_even, gains, columns }
    }

    /// The gain of its background, and the spans of `|fx|` outside which it keeps within `tolerance` of that.
    pub fn marks(&self, tolerance: f64) -> (f64, Vec<Range<f64>>) {
        let (width, white) = (self.size[0], f64::from(u16::MAX));
        let lows = self.columns.iter().map(|[least, _]| f32::from(*least));
        let background = f64::from(quantile(lows, 0.5));
        let departs = |gain: &u16| (f64::from(*gain) - background).abs() > tolerance * white;
        let marked = (0..width).filter(|x| self.columns[*x].iter().any(departs));
        // A pixel is interpolated as far as its neighbours.
        let pixels = marked.map(|x| x.abs_diff(width / 2) as f64);
        let spans = pixels.map(|x| (x - 1.0) / width as f64..(x + 1.0) / width as f64);
        (background / white, spans.collect())
    }

    /// Bilinear, wrapping round at ±0.5 as a spectrum does.
    pub fn at(&self, fx: f64, fy: f64) -> f64 {
        let neighbours = |frequency: f64, side: usize| {
            let position = frequency * side as f64 + (side / 2) as f64;
            let first = wrapped_bin(position.floor() as isize, side);
            let second = if first + 1 == side { 0 } else { first + 1 };
            (first, second, position - position.floor())
        };
        let (left, right, across) = neighbours(fx, self.size[0]);
        let (top, bottom, down) = neighbours(fy, self.size[1]);
        let row = |y: usize| {
            let gain = |x: usize| f64::from(self.gains[y * self.size[0] + x]);
            gain(left) + (gain(right) - gain(left)) * across
        };
        (row(top) + (row(bottom) - row(top)) * down) / f64::from(u16::MAX)
    }
}
