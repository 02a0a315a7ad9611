//! What `cudafft` does to each array, as plain data for either back end.

use crate::kernels::fft as shared;
use crate::layout::{ArrayType, SampleType};
use crate::operation::SlidingWindow;

pub const MOST_POINTS: usize = 1 << 27;
/// Small transforms go to the GPU together, up to this many points.
const BATCH_POINTS: usize = 1 << 22;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaFftOutput")]
#[repr(i32)]
pub enum Quantity {
    #[default]
    #[enum_value(name = "The real and the imaginary part")]
    Complex = shared::COMPLEX as i32,
    #[enum_value(name = "The absolute value")]
    Magnitude = shared::MAGNITUDE as i32,
    #[enum_value(name = "The magnitude squared")]
    Power = shared::POWER as i32,
    #[enum_value(name = "10 log10 of the power, and at least -300")]
    Decibels = shared::DECIBELS as i32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Transform {
    pub input: ArrayType,
    /// `None` for bytes.
    pub audio_channels: Option<usize>,
    /// Of each array, and with the zeros after it. Both have one to three lengths.
    pub shape: Vec<usize>,
    pub size: Vec<usize>,
    pub hop: usize,
    pub is_inverse: bool,
    pub shifts: bool,
    pub quantity: Quantity,
}

/// With lengths of 1 in front.
pub fn in_three_dimensions(sides: &[usize]) -> [usize; 3] {
    std::array::from_fn(|axis| (axis + sides.len()).checked_sub(3).map_or(1, |index| sides[index]))
}

impl Transform {
    pub fn channels(&self) -> usize {
        self.audio_channels.unwrap_or(1)
    }

    pub fn points(&self) -> usize {
        self.size.iter().product()
    }

    /// Whether the last axis is halved, since the other half would mirror it.
    pub fn is_real(&self) -> bool {
        !self.input.is_complex && !self.is_inverse
    }

    /// Sound is always floats, so that what a converter happens to choose does not change the output's type.
    pub fn has_doubles(&self) -> bool {
        self.input.sample_type.needs_doubles() && self.audio_channels.is_none()
    }

    pub fn bins(&self) -> Vec<usize> {
        let mut bins = self.size.clone();
        if let Some(last) = bins.last_mut().filter(|_| self.is_real()) {
            *last = *last / 2 + 1;
        }
        bins
    }

    pub fn output(&self) -> (ArrayType, Vec<usize>) {
        let sample_type = if self.has_doubles() { SampleType::F64 } else { SampleType::F32 };
        let shape = self.audio_channels.into_iter().chain(self.bins()).collect();
        (ArrayType { sample_type, is_complex: self.quantity == Quantity::Complex }, shape)
    }

    pub fn windows(&self) -> SlidingWindow {
        let most = BATCH_POINTS / (self.channels() * self.points().max(self.hop));
        // Batches are rounded up to powers of two, so a full one should be that already.
        SlidingWindow {
            length: self.shape.iter().product(),
            hop: self.hop,
            most: 1 << most.max(1).ilog2(),
        }
    }

    pub fn scale(&self) -> f64 {
        if self.is_inverse { (self.points() as f64).recip() } else { 1.0 }
    }

    /// How far along each axis to start reading the input. An inverse transform's is the spectrum,
    /// so that is where it finds zero frequency in the middle.
    pub fn input_turn(&self) -> [usize; 3] {
        in_three_dimensions(&self.shape)
            .map(|side| if self.shifts && self.is_inverse { side / 2 } else { 0 })
    }

    /// The same for the bins. A halved axis has no negative frequencies to put first.
    pub fn output_turn(&self) -> [usize; 3] {
        let bins = in_three_dimensions(&self.bins());
        std::array::from_fn(|axis| {
            let is_turned = self.shifts && !self.is_inverse && !(axis == 2 && self.is_real());
            if is_turned { bins[axis].div_ceil(2) % bins[axis] } else { 0 }
        })
    }
}
