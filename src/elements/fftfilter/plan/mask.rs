//! A pass band painted as a picture, with zero frequency on pixel `size / 2`.

use super::wrapped_bin;

#[derive(Debug)]
pub struct Mask {
    pub size: [usize; 2],
    /// White is `u16::MAX`.
    gains: Vec<u16>,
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
        Self { size: [width, height], gains }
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
