//! A pass band painted as a picture, with zero frequency on pixel `size / 2`.

use super::wrapped_bin;

#[derive(Debug)]
pub struct Mask {
    pub size: [usize; 2],
    gains: Vec<f32>,
}

/// Plans compare their responses on every frame, and a mask may have millions of pixels.
impl PartialEq for Mask {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Mask {
    /// Of each pixel and its mirror image through the centre, the darker counts.
    pub fn new(width: usize, painted: &[f32]) -> Self {
        let height = painted.len() / width;
        let opposite = |index: usize, side: usize| (side / 2 * 2 + side - index) % side;
        let darker = |(index, gain): (usize, &f32)| {
            let (x, y) = (index % width, index / width);
            gain.min(painted[opposite(y, height) * width + opposite(x, width)])
        };
        Self { size: [width, height], gains: painted.iter().enumerate().map(darker).collect() }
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
        row(top) + (row(bottom) - row(top)) * down
    }
}
