//! The frequency response `H`. Frequencies are in cycles per luma pixel, x right and y down.

use std::f64::consts::TAU;
use std::sync::Arc;

use rustfft::num_complex::Complex64;

use super::{Mask, Psf};

/// How far the PSF's transform is doubted at every frequency, as a factor on `balance`. Without this,
/// the zeros that a long blur has at low frequencies turn any error into bars across the picture.
pub const DOUBT: f64 = 0.25;

/// One axis's share of `Λ`.
pub fn laplacian(frequency: f64) -> f64 {
    2.0 - 2.0 * (TAU * frequency).cos()
}

pub fn wiener(psf: Complex64, balance: f64, laplacian: f64) -> Complex64 {
    let power = psf.norm_sqr();
    psf.conj() / (power + balance * (laplacian * laplacian + DOUBT * (1.0 - power).max(0.0)))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slope {
    Gaussian,
    Butterworth { order: u32 },
}

impl Slope {
    /// `L(f; cutoff)`, with `f` the length of `(fx, fy)`.
    pub fn low_pass(self, fx: f64, fy: f64, cutoff: f64) -> f64 {
        let ratio_squared = (fx * fx + fy * fy) / (cutoff * cutoff);
        match self {
            // Most of a notch filter's table lies this far out, where the gain is below 1e-12.
            Self::Gaussian if ratio_squared > 40.0 => 0.0,
            Self::Gaussian => (-ratio_squared).exp2(),
            Self::Butterworth { order } => 1.0 / (1.0 + ratio_squared.powi(order as i32)),
        }
    }

    /// The multiple of the cutoff from which on `L` is at most `gain`.
    pub fn ratio_at(self, gain: f64) -> f64 {
        match self {
            Self::Gaussian => (-gain.log2()).sqrt(),
            Self::Butterworth { order } => gain.powf(-0.5 / f64::from(order)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Notch {
    pub fx: f64,
    pub fy: f64,
    pub width: f64,
}

/// The pass band `B`.
#[derive(Clone, Debug, PartialEq)]
pub enum PassBand {
    /// Low-pass, high-pass, band-pass or, inverted, band-stop.
    Radial {
        shape: Slope,
        remove_below: Option<f64>,
        keep_below: Option<f64>,
        is_inverted: bool,
    },
    Notches {
        shape: Slope,
        notches: Vec<Notch>,
    },
    Mask(Arc<Mask>),
    Convolve(Arc<Psf>),
    Deconvolve {
        psf: Arc<Psf>,
        balance: f64,
    },
}

impl PassBand {
    pub fn everything() -> Self {
        Self::Notches { shape: Slope::Gaussian, notches: Vec::new() }
    }

    pub fn at(&self, fx: f64, fy: f64) -> Complex64 {
        match self {
            Self::Radial { shape, remove_below, keep_below, is_inverted } => {
                let removed = remove_below.map_or(0.0, |cutoff| shape.low_pass(fx, fy, cutoff));
                let kept = keep_below.map_or(1.0, |cutoff| shape.low_pass(fx, fy, cutoff));
                let band = (1.0 - removed) * kept;
                if *is_inverted { 1.0 - band } else { band }.into()
            }
            Self::Notches { shape, notches } => {
                let pair = |notch: &Notch| {
                    (1.0 - shape.low_pass(fx - notch.fx, fy - notch.fy, notch.width))
                        * (1.0 - shape.low_pass(fx + notch.fx, fy + notch.fy, notch.width))
                };
                notches.iter().map(pair).product::<f64>().into()
            }
            Self::Mask(mask) => mask.at(fx, fy).into(),
            Self::Convolve(psf) => psf.transform_at(fx, fy),
            Self::Deconvolve { psf, balance } => {
                wiener(psf.transform_at(fx, fy), *balance, laplacian(fx) + laplacian(fy))
            }
        }
    }

    /// A band that is the same at `fx`, without the notches that do not reach that far.
    pub fn near_column(&self, fx: f64) -> Self {
        let Self::Notches { shape, notches } = self else { return self.clone() };
        let reaches =
            |notch: &&Notch| shape.low_pass(fx.abs() - notch.fx.abs(), 0.0, notch.width) > 0.0;
        Self::Notches { shape: *shape, notches: notches.iter().filter(reaches).copied().collect() }
    }

    /// The terms that kernels/fftfilter/cosine_pairs.h needs for it.
    pub fn terms(&self) -> usize {
        let is_even = match self {
            Self::Radial { .. } => true,
            Self::Notches { notches, .. } => notches.iter().all(|notch| notch.fx * notch.fy == 0.0),
            Self::Mask(mask) => mask.is_even,
            Self::Convolve(psf) | Self::Deconvolve { psf, .. } => psf.is_even,
        };
        if is_even {
            1
        } else if self.is_real() {
            2
        } else {
            4
        }
    }

    pub fn is_real(&self) -> bool {
        match self {
            Self::Convolve(psf) | Self::Deconvolve { psf, .. } => psf.is_symmetric,
            _ => true,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Response {
    pub band: PassBand,
    pub pass_gain: f64,
    pub stop_gain: f64,
    /// What the result is multiplied by afterwards, errors and all.
    pub magnification: f64,
}

impl Response {
    pub fn new(band: PassBand, pass_gain: f64, stop_gain: f64) -> Self {
        Self { band, pass_gain, stop_gain, magnification: 1.0 }
    }

    /// The same with smaller gains, which the caller makes up for.
    pub fn divided(self, divisor: f64) -> Self {
        let (pass_gain, stop_gain) = (self.pass_gain / divisor, self.stop_gain / divisor);
        // With much more, 16-bit rounding alone would use up the allowed error.
        Self { pass_gain, stop_gain, magnification: divisor.clamp(1.0, 32.0), ..self }
    }

    pub fn gain_range(&self) -> f64 {
        self.pass_gain - self.stop_gain
    }

    /// The same less a constant gain.
    pub fn without(&self, gain: f64) -> Self {
        let (pass_gain, stop_gain) = (self.pass_gain - gain, self.stop_gain - gain);
        Self { pass_gain, stop_gain, ..self.clone() }
    }

    pub fn with_gains(&self, band: Complex64) -> Complex64 {
        self.stop_gain + self.gain_range() * band
    }

    pub fn at_zero(&self) -> f64 {
        match self.band {
            // A PSF sums to 1.
            PassBand::Convolve(_) | PassBand::Deconvolve { .. } => self.pass_gain,
            _ => self.with_gains(self.band.at(0.0, 0.0)).re,
        }
    }
}
