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

    /// The size, and the weights by row, of the least rectangle round the centre that holds the taps.
    pub fn cropped(&self) -> ([usize; 2], Vec<f32>) {
        let radii = [0, 1].map(|axis| self.radius(axis) as isize);
        let size = radii.map(|radius| 2 * radius as usize + 1);
        let mut weights = vec![0.0; size[0] * size[1]];
        for ([x, y], weight) in self.taps() {
            weights[(y + radii[1]) as usize * size[0] + (x + radii[0]) as usize] = weight as f32;
        }
        (size, weights)
    }

    /// The pixels that count, as offsets from the centre and weights.
    pub fn taps(&self) -> impl Iterator<Item = ([isize; 2], f64)> + '_ {
        let (left, top) = (-(self.width as isize / 2), -(self.height as isize / 2));
        let rows = (top..).zip(self.weights.chunks(self.width));
        let pixels = rows
            .flat_map(move |(y, row)| (left..).zip(row).map(move |(x, weight)| ([x, y], *weight)));
        pixels.filter(|(_, weight)| weight.abs() > 1e-14)
    }

    /// How far the taps reach from the centre along `axis`.
    pub fn radius(&self, axis: usize) -> usize {
        self.taps().map(|(at, _)| at[axis].unsigned_abs()).max().unwrap_or(0)
    }

    /// The mean `x²`, `xy` and `y²` of the taps, about the centre. Negative ones are noise, and left out.
    pub fn moments(&self) -> [f64; 3] {
        let add = |[xx, xy, yy]: [f64; 3], (at, weight): ([isize; 2], f64)| {
            let ([x, y], weight) = (at.map(|at| at as f64), weight.max(0.0));
            [xx + weight * x * x, xy + weight * x * y, yy + weight * y * y]
        };
        self.taps().fold([0.0; 3], add)
    }

    /// Whether it is its own mirror image through the centre, which makes its transform real.
    pub fn is_symmetric(&self) -> bool {
        let mut pairs = self.weights.iter().zip(self.weights.iter().rev());
        self.width % 2 == 1 && self.height % 2 == 1 && pairs.all(|(a, b)| (a - b).abs() < 1e-14)
    }

    /// A weighted sum of the transform at several frequencies along `axis`, as a function of the frequency along the
    /// other. Each term is a frequency and its weight.
    pub fn transform_along(
        &self,
        axis: usize,
        terms: &[(f64, f64)],
    ) -> impl Fn(f64) -> Complex64 + use<> {
        let (sides, strides) = ([self.width, self.height], [1, self.width]);
        let phase = |index: usize| -> Complex64 {
            let offset = index as f64 - (sides[axis] / 2) as f64;
            terms
                .iter()
                .map(|(frequency, weight)| {
                    Complex64::from_polar(*weight, -TAU * frequency * offset)
                })
                .sum()
        };
        let phases: Vec<_> = (0..sides[axis]).map(phase).collect();
        let line = |line: usize| -> Complex64 {
            let weights = self.weights[line * strides[1 - axis]..].iter().step_by(strides[axis]);
            phases.iter().zip(weights).map(|(phase, weight)| phase * weight).sum()
        };
        let lines: Vec<_> = (0..sides[1 - axis]).map(line).collect();
        move |frequency| {
            // Horner's rule, from both ends towards the centre.
            let (next, (before, after)) =
                (Complex64::cis(-TAU * frequency), lines.split_at(lines.len() / 2));
            let before =
                before.iter().fold(Complex64::ZERO, |sum, line| (sum + line) * next.conj());
            before + after.iter().rfold(Complex64::ZERO, |sum, line| sum * next + line)
        }
    }

    pub fn transform_at(&self, fx: f64, fy: f64) -> Complex64 {
        self.transform_along(0, &[(fx, 1.0)])(fy)
    }
}

/// Takes the sky off a picture of a star. Even a faint sky outweighs the star, by having far more pixels.
///
/// The sky's level is the median of the picture's edge. A PSF that fills its picture has no sky, which
/// shows in most of the picture being brighter than that.
pub fn remove_background(width: usize, weights: &mut [f64]) {
    const LEAST_SIDE: usize = 7;
    /// Of the star's height, by which the typical pixel may lie above the edge.
    const FLATNESS: f64 = 0.05;
    /// Deviations of the sky's noise, within which a pixel is sky.
    const NOISE_BOUND: f64 = 4.0;

    let height = weights.len() / width;
    let median = |mut values: Vec<f64>| {
        let middle = values.len() / 2;
        *values.select_nth_unstable_by(middle, f64::total_cmp).1
    };
    let is_on_edge = |index: &usize| {
        [0, width - 1].contains(&(index % width)) || [0, height - 1].contains(&(index / width))
    };
    let edge: Vec<_> = (0..weights.len()).filter(is_on_edge).map(|index| weights[index]).collect();
    let (sky, peak) = (median(edge.clone()), weights.iter().copied().fold(f64::MIN, f64::max));
    if width.min(height) < LEAST_SIDE || median(weights.to_vec()) - sky >= FLATNESS * (peak - sky) {
        return;
    }
    // The star's light only adds, so what lies below the sky is noise alone.
    let below: f64 = edge.iter().map(|weight| (weight - sky).min(0.0).powi(2)).sum();
    // Noise of under half a level leaves nothing below, but lifts some pixels by one level.
    let step = edge.iter().map(|weight| weight - sky).filter(|above| *above > 0.0).reduce(f64::min);
    let bound =
        (NOISE_BOUND * (2.0 * below / edge.len() as f64).sqrt()).max(1.5 * step.unwrap_or(0.0));
    if peak - sky > bound {
        weights
            .iter_mut()
            .for_each(|weight| *weight = if *weight - sky > bound { *weight - sky } else { 0.0 });
    }
}

/// How much of the pixel at `centre` lies within `half` of zero.
fn overlap(centre: f64, half: f64) -> f64 {
    ((centre + 0.5).min(half) - (centre - 0.5).max(-half)).max(0.0)
}
