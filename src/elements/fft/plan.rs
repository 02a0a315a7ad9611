//! What `cudafft` does to each array, as plain data for either back end.

use super::origin::{Overlap, Sound};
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
    #[enum_value(
        name = "Real numbers from half spectra whose caps do not say so, as numpy.fft.irfftn"
    )]
    Real = shared::REAL as i32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Transform {
    pub input: ArrayType,
    /// Set for audio, whose channels are interleaved, and for its spectra, whose channels follow each other.
    pub sound: Option<Sound>,
    /// Of each array, and with the zeros after it. Both have one to three lengths.
    pub shape: Vec<usize>,
    pub size: Vec<usize>,
    pub hop: usize,
    pub is_inverse: bool,
    pub shifts: bool,
    pub quantity: Quantity,
    /// Whether the input is the first half of each spectrum's last axis, which the other half mirrors.
    pub is_from_halves: bool,
    /// The windows that a forward transform's output is to name, or that an inverse one adds up.
    pub overlap: Option<Overlap>,
}

/// With lengths of 1 in front.
pub fn in_three_dimensions(sides: &[usize]) -> [usize; 3] {
    std::array::from_fn(|axis| (axis + sides.len()).checked_sub(3).map_or(1, |index| sides[index]))
}

impl Transform {
    pub fn channels(&self) -> usize {
        self.sound.map_or(1, |sound| sound.channels)
    }

    /// The channels that the input's samples take turns in.
    pub fn interleaved(&self) -> usize {
        if self.is_from_halves { 1 } else { self.channels() }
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
        self.input.sample_type.needs_doubles() && self.sound.is_none()
    }

    pub fn bins(&self) -> Vec<usize> {
        let mut bins = self.size.clone();
        if let Some(last) = bins.last_mut().filter(|_| self.is_real()) {
            *last = *last / 2 + 1;
        }
        bins
    }

    /// The type and shape of each array, before any are added up.
    pub fn output(&self) -> (ArrayType, Vec<usize>) {
        let sample_type = if self.has_doubles() { SampleType::F64 } else { SampleType::F32 };
        let shape = self.sound.map(|sound| sound.channels).into_iter().chain(self.bins()).collect();
        (ArrayType { sample_type, is_complex: self.quantity == Quantity::Complex }, shape)
    }

    pub fn windows(&self) -> SlidingWindow {
        let most = BATCH_POINTS / (self.channels() * self.points().max(self.hop));
        // Batches are rounded up to powers of two, so a full one should be that already.
        let arrays = self.channels() / self.interleaved();
        SlidingWindow {
            length: arrays * self.shape.iter().product::<usize>(),
            hop: arrays * self.hop,
            can_be_added: !self.is_inverse
                && self.overlap.as_ref().is_some_and(|overlap| overlap.hop <= overlap.length),
            adds: self.overlap.as_ref().filter(|_| self.is_inverse).map(|overlap| overlap.hop),
            most: 1 << most.max(1).ilog2(),
        }
    }

    pub fn scale(&self) -> f64 {
        if self.is_inverse { (self.points() as f64).recip() } else { 1.0 }
    }

    /// How far along each axis to start reading the input. An inverse transform's is the spectrum,
    /// so that is where it finds zero frequency in the middle.
    pub fn input_turn(&self) -> [usize; 3] {
        let shape = in_three_dimensions(&self.shape);
        std::array::from_fn(|axis| {
            let is_turned = self.shifts && self.is_inverse && !(axis == 2 && self.is_from_halves);
            if is_turned { shape[axis] / 2 } else { 0 }
        })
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
