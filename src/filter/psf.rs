//! Point-spread functions, scaled to sum 1 and centred on pixel `size / 2`.

use std::f64::consts::TAU;

use rustfft::num_complex::Complex64;

pub const MAX_PSF_SIDE: usize = 255;

#[derive(Debug, PartialEq)]
pub struct Psf {
    width: usize,
    height: usize,
    weights: Vec<f64>,
}

impl Psf {
    /// `None` if all weights are zero.
    pub fn from_weights(width: usize, mut weights: Vec<f64>) -> Option<Self> {
        let sum: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= sum);
        (sum > 0.0 && sum.is_finite()).then(|| Self {
            width,
            height: weights.len() / width,
            weights,
        })
    }

    /// `None` if it would be larger than the limit.
    fn from_function(radius: usize, weight: impl Fn(f64, f64) -> f64) -> Option<Self> {
        let side = Some(2 * radius + 1).filter(|side| *side <= MAX_PSF_SIDE)?;
        let offset = |index: usize| index as f64 - radius as f64;
        let weights = (0..side * side).map(|i| weight(offset(i % side), offset(i / side)));
        Self::from_weights(side, weights.collect())
    }

    /// Cut off at four sigmas, as SciPy does.
    pub fn gaussian(sigma: f64) -> Option<Self> {
        Self::from_function((4.0 * sigma).round() as usize, |x, y| {
            (-(x * x + y * y) / (2.0 * sigma * sigma)).exp()
        })
    }

    /// Each pixel weighs as much as the disk covers of it.
    pub fn disk(diameter: f64) -> Option<Self> {
        const STRIPS: usize = 64;
        let radius = diameter / 2.0;
        Self::from_function((radius - 0.5).ceil() as usize, |x, y| {
            let covered = |strip: usize| {
                let across = x - 0.5 + (strip as f64 + 0.5) / STRIPS as f64;
                let half_chord = (radius * radius - across * across).max(0.0).sqrt();
                overlap(y, half_chord)
            };
            (0..STRIPS).map(covered).sum()
        })
    }

    /// A line through the centre, `degrees` anticlockwise on screen. Along its longer axis each
    /// pixel gets its share of the length; across, the share is split between two pixels.
    pub fn motion(length: f64, degrees: f64) -> Option<Self> {
        let (sine, cosine) = degrees.to_radians().sin_cos();
        let (dx, dy) = (cosine, -sine);
        let is_steep = dy.abs() > dx.abs();
        let (along, across) = if is_steep { (dy, dx) } else { (dx, dy) };
        let half = length / 2.0 * along.abs();
        Self::from_function((half - 0.5).ceil() as usize, |x, y| {
            let (major, minor) = if is_steep { (y, x) } else { (x, y) };
            overlap(major, half) * (1.0 - (minor - major * across / along).abs()).max(0.0)
        })
    }

    /// The pixels that count, as offsets from the centre and weights.
    pub fn taps(&self) -> impl Iterator<Item = ([isize; 2], f64)> + '_ {
        let offset = |index: usize| {
            let x = (index % self.width) as isize - (self.width / 2) as isize;
            [x, (index / self.width) as isize - (self.height / 2) as isize]
        };
        let numbered = self.weights.iter().enumerate();
        numbered
            .filter(|(_, weight)| weight.abs() > 1e-14)
            .map(move |(index, weight)| (offset(index), *weight))
    }

    /// How far the taps reach from the centre along `axis`.
    pub fn radius(&self, axis: usize) -> usize {
        self.taps().map(|(at, _)| at[axis].unsigned_abs()).max().unwrap_or(0)
    }

    /// Whether it is its own mirror image through the centre, which makes its transform real.
    pub fn is_symmetric(&self) -> bool {
        let mut pairs = self.weights.iter().zip(self.weights.iter().rev());
        self.width % 2 == 1 && self.height % 2 == 1 && pairs.all(|(a, b)| (a - b).abs() < 1e-14)
    }

    pub fn transform_at(&self, fx: f64, fy: f64) -> Complex64 {
        let phase = |index: usize, side: usize, frequency: f64| {
            Complex64::cis(-TAU * frequency * (index as f64 - (side / 2) as f64))
        };
        let across: Vec<_> = (0..self.width).map(|x| phase(x, self.width, fx)).collect();
        let row_sum = |(y, row): (usize, &[f64])| {
            let sum: Complex64 =
                row.iter().zip(&across).map(|(weight, phase)| phase * weight).sum();
            sum * phase(y, self.height, fy)
        };
        self.weights.chunks(self.width).enumerate().map(row_sum).sum()
    }
}

/// How much of the pixel at `centre` lies within `half` of zero.
fn overlap(centre: f64, half: f64) -> f64 {
    ((centre + 0.5).min(half) - (centre - 0.5).max(-half)).max(0.0)
}
