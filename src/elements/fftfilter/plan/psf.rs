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

    /// The transform at `frequency` along `axis`, as a function of the frequency along the other.
    pub fn transform_along(
        &self,
        axis: usize,
        frequency: f64,
    ) -> impl Fn(f64) -> Complex64 + use<> {
        let [along, across] = [axis, 1 - axis].map(|axis| [self.width, self.height][axis]);
        let strides = [1, self.width];
        let weights = |line: usize| {
            (0..along).map(move |index| {
                self.weights[index * strides[axis] + line * strides[1 - axis]].into()
            })
        };
        let sum = LineTransform::new(frequency, along);
        let lines: Vec<_> = (0..across).map(|line| sum.of(weights(line))).collect();
        move |frequency| LineTransform::new(frequency, across).of(lines.iter().copied())
    }

    pub fn transform_at(&self, fx: f64, fy: f64) -> Complex64 {
        self.transform_along(0, fx)(fy)
    }
}

/// One frequency of a centred line's transform, by Horner's rule.
struct LineTransform {
    first: Complex64,
    next: Complex64,
}

impl LineTransform {
    fn new(frequency: f64, length: usize) -> Self {
        let [first, next] =
            [(length / 2) as f64, -1.0].map(|steps| Complex64::cis(TAU * frequency * steps));
        Self { first, next }
    }

    fn of(&self, line: impl DoubleEndedIterator<Item = Complex64>) -> Complex64 {
        self.first * line.rfold(Complex64::ZERO, |sum, value| sum * self.next + value)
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
