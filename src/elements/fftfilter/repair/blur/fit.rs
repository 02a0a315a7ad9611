//! How well a blur explains a picture's spectrum.
//!
//! Along any direction, a sharp picture's power falls as a power of the frequency. A blur multiplies that by
//! its own response, which for motion and defocus ripples down to zero, and the sensor's noise then adds a
//! floor. So each direction is fitted, in logarithms, by
//!
//! `exp(gain + slope · ln f) · response(f) + exp(noise) · colour(f)`
//!
//! with its own gain, slope and noise, since scenes have more detail in some directions than in others. What
//! is left over is the response's *misfit* in that direction.

use std::f32::consts::PI;

use super::plan::{Analysis, Table};
use crate::numeric::{lerp, quantile};

/// Over half a turn, anticlockwise on screen.
pub const DIRECTIONS: usize = 120;
const RADII: usize = 128;
/// Cycles per sample from one radius to the next.
const RADIAL_STEP: f32 = 1.0 / 320.0;
const USUAL_SLOPE: f32 = -2.6;
/// Where the gain is stated, in cycles per sample.
const PIVOT: f32 = 0.04;
/// The misfit of a slope or a noise that is off its usual value by 1.
const SLOPE_STIFFNESS: f32 = 3.0;
const NOISE_STIFFNESS: f32 = 0.3;
/// No real blur is exact, so this share of the ripple is left out.
const IMPERFECTION: f32 = 0.06;

type Curve = [f32; RADII];

/// In cycles per sample.
fn radius(index: usize) -> f32 {
    (index + 2) as f32 * RADIAL_STEP
}

pub fn angle(direction: usize) -> f32 {
    PI * direction as f32 / DIRECTIONS as f32
}

/// A blur along one direction. Sizes are in samples.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// A motion's length, foreshortened to that direction.
    Line(f32),
    Disk(f32),
    /// These two are soft without a ripple: a Gaussian's sigma, and a disk's outline.
    Gaussian(f32),
    SmoothedDisk(f32),
}

impl Shape {
    /// Its power response, as the window of an analysis `extent` wide smears it.
    pub fn response(self, extent: usize) -> Curve {
        let smear = (0.7 / extent as f32).hypot(0.36 * RADIAL_STEP);
        let rippling = |size: f32, exact: fn(f32) -> f32, outline: fn(f32) -> f32| -> Curve {
            std::array::from_fn(|index| {
                let at =
                    |by: f32| exact((PI * size * (radius(index) + by)).abs().max(1e-3)).powi(2);
                (1.0 - IMPERFECTION) * (at(-smear) + at(0.0) + at(smear)) / 3.0
                    + IMPERFECTION * outline(PI * size * radius(index))
            })
        };
        let smooth = |size: f32, outline: fn(f32) -> f32| {
            std::array::from_fn(|index| outline(PI * size * radius(index)))
        };
        match self {
            Self::Line(length) => rippling(length, |x| x.sin() / x, |x| 1.0 / (1.0 + 2.0 * x * x)),
            Self::Disk(diameter) => {
                rippling(diameter, airy, |x| 1.0 / (1.0 + PI / 4.0 * x.powi(3)))
            }
            Self::Gaussian(sigma) => smooth(sigma, |x| (-4.0 * x * x).exp() + 1e-7),
            Self::SmoothedDisk(diameter) => smooth(diameter, |x| {
                1.0 / (1.0 + x * x / 4.0 + PI / 4.0 * x.powi(5) / (9.0 + x * x))
            }),
        }
    }
}

/// `2 J₁(x) / x`: a disk's transform, as the sum over its chords.
fn airy(x: f32) -> f32 {
    let chords = 4 + x as usize / 2;
    let chord = |index: usize| {
        let (length, place) = (PI / 2.0 * (index as f32 + 0.5) / chords as f32).sin_cos();
        length * length * (x * place).cos()
    };
    2.0 * (0..chords).map(chord).sum::<f32>() / chords as f32
}

/// Logarithms, as in the formula at the top.
#[derive(Clone, Copy)]
pub struct Scene {
    gain: f32,
    slope: f32,
    noise: f32,
}

/// A power spectrum by direction and radius.
pub struct Polar {
    /// Of the power, in square levels for each sample.
    logarithms: Vec<Curve>,
    /// Low frequencies count for more, since compression and the sensor shape the high ones.
    weights: Curve,
    log_radii: Curve,
    usual_noise: f32,
    /// Demosaicing and compression weaken noise towards high frequencies.
    colour: Curve,
}

impl Polar {
    /// Radii are in cycles per `spacing` luma pixels, and the analysed part is `extent` of those wide.
    pub fn new(analysis: &Analysis, power: &Table, spacing: usize, extent: usize) -> Self {
        let Analysis { size, extent: [width, height], group, layout, .. } = analysis;
        let [across, down] =
            [0, 1].map(|axis| (size[axis] * group.step[axis]) as f32 / spacing as f32);
        // From the power of a sine to that of noise, under Hann's window.
        let scale = (layout.components[0].range as f32).powi(2) * (width * height) as f32 / 2.25;
        let at = |x: f32, y: f32| {
            let (x, y) = if x < 0.0 { (-x, size[1] as f32 - y) } else { (x, size[1] as f32 + y) };
            let (left, top) = (x as usize, y as usize);
            let column = |x: usize| {
                let column = power.column(x);
                lerp(column[top & (size[1] - 1)], column[(top + 1) & (size[1] - 1)], y - top as f32)
            };
            lerp(column(left), column(left + 1), x - left as f32)
        };
        let along = |direction: usize| -> Curve {
            let rays = [-1.0, 0.0, 1.0]
                .map(|thirds| (angle(direction) + angle(1) * thirds / 3.0).sin_cos());
            std::array::from_fn(|index| {
                let radii = [-0.25, 0.25].map(|by| radius(index) + by * RADIAL_STEP);
                let ray = |(sine, cosine): &(f32, f32)| {
                    radii.map(|r| at(r * cosine * across, -r * sine * down))
                };
                (rays.iter().flat_map(ray).sum::<f32>() / 6.0 * scale + 1e-3).ln()
            })
        };
        let logarithms: Vec<_> = (0..DIRECTIONS).map(along).collect();

        let [middle, high] = [RADII / 2, RADII * 3 / 4].map(|first| {
            let mean = |curve: &Curve| {
                curve[first..][..RADII / 4].iter().sum::<f32>() / (RADII / 4) as f32
            };
            quantile(logarithms.iter().map(mean), 0.25)
        });
        let fall = (middle - high).clamp(0.0, 1.5) / (RADIAL_STEP * (RADII / 4) as f32);
        let weight = |r: f32| {
            let is_resolved = r * extent as f32 > 3.0;
            f32::from(is_resolved) * (PIVOT / r).sqrt() / (1.0 + r / (3.0 * PIVOT))
        };
        Self {
            logarithms,
            weights: std::array::from_fn(|index| weight(radius(index))),
            log_radii: std::array::from_fn(|index| (radius(index) / PIVOT).ln()),
            usual_noise: high,
            colour: std::array::from_fn(|index| {
                (fall * (radius(RADII * 7 / 8) - radius(index).max(0.1))).exp()
            }),
        }
    }

    /// The misfit of `response` in the `line`th direction, as a mean square.
    ///
    /// `scene` is the fit for a similar response, if there is one, and is then only refined.
    pub fn fit(&self, line: usize, response: &Curve, scene: &mut Option<Scene>) -> f32 {
        let rounds = if scene.is_some() { 1 } else { 5 };
        let scene = scene.get_or_insert_with(|| {
            let gain = |index: usize| {
                self.logarithms[line][index]
                    - response[index].ln()
                    - USUAL_SLOPE * self.log_radii[index]
            };
            Scene {
                gain: (4..12).map(gain).sum::<f32>() / 8.0,
                slope: USUAL_SLOPE,
                noise: self.usual_noise,
            }
        });
        let misfit = (0..rounds).fold(0.0, |_, _| self.refine(line, response, scene));
        misfit / self.weights.iter().sum::<f32>()
    }

    /// The sharp picture's power and the noise's.
    fn powers(&self, scene: Scene) -> impl Iterator<Item = (f32, f32)> {
        let noise = scene.noise.exp();
        let powers = move |(log_radius, colour): (&f32, &f32)| {
            ((scene.gain + scene.slope * log_radius).exp(), noise * colour)
        };
        self.log_radii.iter().zip(&self.colour).map(powers)
    }

    /// One step of Gauss and Newton's method. Returns the sum of squares that it expects to leave.
    fn refine(&self, line: usize, response: &Curve, scene: &mut Scene) -> f32 {
        let (slope_off, noise_off) = (scene.slope - USUAL_SLOPE, scene.noise - self.usual_noise);
        let mut squares =
            SLOPE_STIFFNESS * slope_off * slope_off + NOISE_STIFFNESS * noise_off * noise_off;
        // The normal equations for the changes in gain, slope and noise.
        let (mut gg, mut gs, mut gn, mut ss, mut sn, mut nn) =
            (0.05, 0.0, 0.0, SLOPE_STIFFNESS, 0.0, NOISE_STIFFNESS);
        let (mut g, mut s, mut n) =
            (0.0, -SLOPE_STIFFNESS * slope_off, -NOISE_STIFFNESS * noise_off);
        for (index, (sharp, noise)) in self.powers(*scene).enumerate() {
            let total = sharp * response[index] + noise;
            let (error, weight) = (self.logarithms[line][index] - total.ln(), self.weights[index]);
            let by_noise = noise / total;
            let (by_gain, by_slope) = (1.0 - by_noise, (1.0 - by_noise) * self.log_radii[index]);
            let [wg, ws, wn] = [weight * by_gain, weight * by_slope, weight * by_noise];
            squares += weight * error * error;
            (gg, gs, gn) = (gg + wg * by_gain, gs + wg * by_slope, gn + wg * by_noise);
            (ss, sn, nn) = (ss + ws * by_slope, sn + ws * by_noise, nn + wn * by_noise);
            (g, s, n) = (g + wg * error, s + ws * error, n + wn * error);
        }

        let (ss, sn, nn) = (ss - gs * gs / gg, sn - gs * gn / gg, nn - gn * gn / gg);
        let (s_rest, n_rest) = (s - gs * g / gg, n - gn * g / gg);
        let noise = (n_rest - sn * s_rest / ss) / (nn - sn * sn / ss);
        let slope = (s_rest - sn * noise) / ss;
        let gain = (g - gs * slope - gn * noise) / gg;
        // The equations hold only nearby.
        let share = (1.5 / gain.abs().max(slope.abs()).max(noise.abs())).min(1.0);
        scene.gain += share * gain;
        scene.slope += share * slope;
        scene.noise += share * noise;
        squares - share * (2.0 - share) * (gain * g + slope * s + noise * n)
    }
}
