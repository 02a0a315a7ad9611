//! The weights that each array is multiplied by before its transform.

use std::f64::consts::TAU;

use crate::failure::Result;
use crate::files::signatures::Contents;
use crate::files::{NamedFile, npy};
use crate::headroom;
use crate::layout::ArrayType;
use crate::samples::{for_sample_type, sample_at};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaFftWindow")]
pub enum Taper {
    #[default]
    #[enum_value(name = "None, or the one in window-location")]
    None,
    #[enum_value(name = "As numpy.hanning")]
    Hann,
    #[enum_value(name = "As numpy.hamming")]
    Hamming,
    #[enum_value(name = "As numpy.blackman")]
    Blackman,
}

/// In the array's shape.
pub struct Window {
    pub weights: Vec<f64>,
    /// Numbers for each weight: 2 if they are complex.
    pub parts: usize,
}

/// For complex weights, and as much again while they are made.
fn require_room(shape: &[usize]) -> Result<()> {
    headroom::require(shape.iter().product::<usize>() * 4 * size_of::<f64>())
}

impl Window {
    pub fn tapered(taper: Taper, shape: &[usize]) -> Result<Option<Self>> {
        let [level, first, second] = match taper {
            Taper::None => return Ok(None),
            Taper::Hann => [0.5, 0.5, 0.0],
            Taper::Hamming => [0.54, 0.46, 0.0],
            Taper::Blackman => [0.42, 0.5, 0.08],
        };
        let weight = |at: usize, side: usize| {
            let angle = TAU * at as f64 / (side - 1) as f64;
            if side == 1 { 1.0 } else { level - first * angle.cos() + second * (2.0 * angle).cos() }
        };
        require_room(shape)?;
        let weights = shape.iter().fold(vec![1.0], |outer, &side| {
            let line: Vec<_> = (0..side).map(|at| weight(at, side)).collect();
            outer.iter().flat_map(|outer| line.iter().map(move |inner| outer * inner)).collect()
        });
        Ok(Some(Self { weights, parts: 1 }))
    }

    pub fn read(file: &NamedFile, input: ArrayType, shape: &[usize]) -> Result<Self> {
        let points = shape.iter().product::<usize>();
        require_room(shape)?;
        let window = if file.holds(Contents::Npy)? {
            let (array, parts) = npy::Array::read_parts(file)?;
            let own = &array.shape[..array.shape.len() - 1];
            if own != shape && own != [points] {
                return Err(file.problem(format_args!(
                    "has the shape {own:?}, but the arrays have {shape:?}. Reshape or transpose it"
                )));
            }
            Self { weights: array.values().collect(), parts }
        } else {
            let bytes = file.samples(input.sample_type, None)?;
            if bytes.len() != points * input.bytes() {
                return Err(file.problem(format_args!(
                    "has {} bytes, but {points} numbers of {input} take {}. Save it in the input's type, or as .npy",
                    bytes.len(),
                    points * input.bytes()
                )));
            }
            let weight =
                |index: usize| for_sample_type!(input.sample_type, sample_at(&bytes, index));
            Self {
                weights: (0..points * input.parts()).map(weight).collect(),
                parts: input.parts(),
            }
        };
        if window.parts > input.parts() {
            return Err(file.problem("is complex, but the input is real. Save its real part"));
        }
        if !window.weights.iter().all(|weight| weight.is_finite()) {
            return Err(file.problem("holds NaN or infinity. Replace those values"));
        }
        Ok(window)
    }
}
