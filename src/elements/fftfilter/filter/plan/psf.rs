//! Point-spread functions, scaled to sum 1 and centred on pixel `size / 2`.

use std::f64::consts::TAU;

use rustfft::num_complex::Complex64;

use crate::numeric::quantile;

pub const MAX_PSF_SIDE: usize = 255;

/// A weight that is no larger than this is no tap.
const NEGLIGIBLE: f64 = 1e-14;

/// Its measures are taken once, since each pass of each frame asks for them.
#[derive(Debug, PartialEq)]
pub struct Psf {
    /// The mean `x²`, `xy` and `y²` of the taps, about the centre. Negative ones are noise, and left out.
    pub moments: [f64; 3],
    /// How far the taps reach from the centre, across and down.
    pub radii: [usize; 2],
    /// Whether it is its own mirror image through the centre, which makes its transform real.
    pub is_symmetric: bool,
    /// Whether it is its own mirror image from left to right too.
    pub is_even: bool,
    /// Of the weights, which is the most that it can amplify anything.
    pub absolute_sum: f64,
    /// Of the weights too, which is what it makes of the power of noise.
    pub square_sum: f64,
    width: usize,
    height: usize,
    weights: Vec<f64>,
}

/// No weight is NaN. With this, an `Arc` equals its clones without a look at the weights.
impl Eq for Psf {}

impl Psf {
    /// `None` if all weights are zero.
    pub fn from_weights(width: usize, mut weights: Vec<f64>) -> Option<Self> {
        let sum = Some(weights.iter().sum::<f64>()).filter(|sum| *sum > 0.0 && sum.is_finite())?;
        weights.iter_mut().for_each(|weight| *weight /= sum);
        let height = weights.len() / width;
        let mut pairs = weights.iter().zip(weights.iter().rev()).take(weights.len() / 2);
        let is_symmetric =
            width % 2 == 1 && height % 2 == 1 && pairs.all(|(a, b)| (a - b).abs() < NEGLIGIBLE);
        let is_mirrored =
            |row: &[f64]| row.iter().zip(row.iter().rev()).all(|(a, b)| (a - b).abs() < NEGLIGIBLE);
        let is_even = is_symmetric && weights.chunks(width).all(is_mirrored);
        let absolute_sum = weights.iter().map(|weight| weight.abs()).sum();
        let square_sum = weights.iter().map(|weight| weight * weight).sum();
        let mut psf = Self {
            moments: [0.0; 3],
            radii: [0; 2],
            is_symmetric,
            is_even,
            absolute_sum,
            square_sum,
            width,
            height,
            weights,
        };

        let (mut moments, mut radii) = (psf.moments, psf.radii);
        for ([left, y], run) in psf.runs() {
            let (mut weight_sum, mut x_sum) = (0.0, 0.0);
            for (x, weight) in (left..).zip(run) {
                let (x, weight) = (x as f64, weight.max(0.0));
                (weight_sum, x_sum) = (weight_sum + weight, x_sum + weight * x);
                moments[0] += weight * x * x;
            }
            moments[1] += x_sum * y as f64;
            moments[2] += weight_sum * (y * y) as f64;
            let widest = left.abs().max(left + run.len() as isize - 1);
            radii = [radii[0].max(widest as usize), radii[1].max(y.unsigned_abs())];
        }
        (psf.moments, psf.radii) = (moments, radii);
        Some(psf)
    }

    /// The offsets along a side. `None` if that would be longer than the limit.
    fn offsets(radius: usize) -> Option<Vec<f64>> {
        let side = Some(2 * radius + 1).filter(|side| *side <= MAX_PSF_SIDE)?;
        Some((0..side).map(|index| index as f64 - radius as f64).collect())
    }

    /// A square, with a weight for each of `columns` in each of `rows`.
    fn from_function<Column, Row>(
        columns: &[Column],
        rows: &[Row],
        weight: impl Fn(&Column, &Row) -> f64,
    ) -> Option<Self> {
        let mut weights = Vec::with_capacity(columns.len() * rows.len());
        rows.iter()
            .for_each(|row| weights.extend(columns.iter().map(|column| weight(column, row))));
        Self::from_weights(columns.len(), weights)
    }

    /// Cut off at four sigmas, as SciPy does.
    pub fn gaussian(sigma: f64) -> Option<Self> {
        let offsets = Self::offsets((4.0 * sigma).round() as usize)?;
        let line: Vec<_> = offsets.iter().map(|x| (-x * x / (2.0 * sigma * sigma)).exp()).collect();
        Self::from_function(&line, &line, |across, down| across * down)
    }

    /// Each pixel weighs as much as the disk covers of it.
    pub fn disk(diameter: f64) -> Option<Self> {
        const STRIPS: usize = 64;
        let radius = diameter / 2.0;
        let offsets = Self::offsets((radius - 0.5).ceil() as usize)?;
        let half_chord = |x: f64| (radius * radius - x * x).max(0.0).sqrt();
        let column = |x: &f64| {
            let strip = |strip: usize| half_chord(x - 0.5 + (strip as f64 + 0.5) / STRIPS as f64);
            let bounds = [x.abs() + 0.5, (x.abs() - 0.5).max(0.0)].map(half_chord);
            (bounds, std::array::from_fn::<_, STRIPS, _>(strip))
        };
        let columns: Vec<_> = offsets.iter().map(column).collect();
        Self::from_function(&columns, &offsets, |([shortest, longest], strips), y| match y.abs() {
            y if y + 0.5 <= *shortest => STRIPS as f64,
            y if y - 0.5 >= *longest => 0.0,
            y => strips.iter().map(|half_chord| overlap(y, *half_chord)).sum(),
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
        let (offsets, slope) = (Self::offsets((half - 0.5).ceil() as usize)?, across / along);
        Self::from_function(&offsets, &offsets, |x, y| {
            let (major, minor) = if is_steep { (y, x) } else { (x, y) };
            overlap(*major, half) * (1.0 - (minor - major * slope).abs()).max(0.0)
        })
    }

    /// The size, and the weights by row, of the least rectangle round the centre that holds the taps.
    pub fn cropped(&self) -> ([usize; 2], Vec<f32>) {
        let size = self.radii.map(|radius| 2 * radius + 1);
        let mut weights = vec![0.0; size[0] * size[1]];
        for (start, run) in self.runs() {
            let [x, y] = [0, 1].map(|axis| self.radii[axis].wrapping_add_signed(start[axis]));
            weights[y * size[0] + x..]
                .iter_mut()
                .zip(run)
                .for_each(|(to, from)| *to = *from as f32);
        }
        (size, weights)
    }

    /// For each row that has taps, the first one's offset from the centre, and the weights from it to the last.
    pub fn runs(&self) -> impl Iterator<Item = ([isize; 2], &[f64])> {
        let (left, top) = (-(self.width as isize / 2), -(self.height as isize / 2));
        (top..).zip(self.weights.chunks(self.width)).filter_map(move |(y, row)| {
            let is_tap = |weight: &f64| weight.abs() > NEGLIGIBLE;
            let (first, last) = (row.iter().position(is_tap)?, row.iter().rposition(is_tap)?);
            Some(([left + first as isize, y], &row[first..=last]))
        })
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
    let is_on_edge = |index: &usize| {
        [0, width - 1].contains(&(index % width)) || [0, height - 1].contains(&(index / width))
    };
    let edge: Vec<_> = (0..weights.len()).filter(is_on_edge).map(|index| weights[index]).collect();
    let (sky, peak) =
        (quantile(edge.clone(), 0.5), weights.iter().copied().fold(f64::MIN, f64::max));
    if width.min(height) < LEAST_SIDE
        || quantile(weights.to_vec(), 0.5) - sky >= FLATNESS * (peak - sky)
    {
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
