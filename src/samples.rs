//! Samples as numbers on the CPU, rounded as kernels/common/coding.h rounds them.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::kernels::Plain;

/// The type that arithmetic on samples is done in.
pub trait Real:
    Plain
    + Sync
    + PartialOrd
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    fn narrow(value: f64) -> Self;
    /// Saturates, then rounds with ties to even. A `u32` comes out with the right bits.
    fn to_level(self, limits: (Self, Self)) -> i32;
}

/// Adding 1.5 times the power of two at which a float's step becomes 1 leaves the rounded integer
/// in its low bits. Unlike `round_ties_even`, that vectorises on every x86-64.
macro_rules! real {
    ($float:ty, $rounder:expr) => {
        impl Real for $float {
            fn narrow(value: f64) -> Self {
                value as $float
            }
            fn to_level(self, (lowest, highest): (Self, Self)) -> i32 {
                let rounder: $float = $rounder;
                (self.max(lowest).min(highest) + rounder).to_bits().wrapping_sub(rounder.to_bits())
                    as i32
            }
        }
    };
}
real!(f32, 12_582_912.0);
real!(f64, 6_755_399_441_055_744.0);

pub trait Sample<const BYTES: usize> {
    type Real: Real;
    fn decode(bytes: [u8; BYTES], shift: u32) -> Self::Real;
    fn encode(value: Self::Real, shift: u32, limits: (Self::Real, Self::Real)) -> [u8; BYTES];
}

macro_rules! integer_sample {
    ($integer:ty, $bytes:expr, $real:ty) => {
        impl Sample<$bytes> for $integer {
            type Real = $real;
            fn decode(bytes: [u8; $bytes], shift: u32) -> $real {
                (<$integer>::from_le_bytes(bytes) >> shift).into()
            }
            fn encode(value: $real, shift: u32, limits: ($real, $real)) -> [u8; $bytes] {
                ((value.to_level(limits) << shift) as $integer).to_le_bytes()
            }
        }
    };
}
integer_sample!(u8, 1, f32);
integer_sample!(i8, 1, f32);
integer_sample!(u16, 2, f32);
integer_sample!(i16, 2, f32);
integer_sample!(u32, 4, f64);
integer_sample!(i32, 4, f64);

impl Sample<4> for f32 {
    type Real = f32;
    fn decode(bytes: [u8; 4], _: u32) -> f32 {
        f32::from_le_bytes(bytes)
    }
    fn encode(value: f32, _: u32, _: (f32, f32)) -> [u8; 4] {
        // The one NaN that NVIDIA's GPUs produce.
        if value.is_nan() { 0x7fff_ffff } else { value.to_bits() }.to_le_bytes()
    }
}

impl Sample<8> for f64 {
    type Real = f64;
    fn decode(bytes: [u8; 8], _: u32) -> f64 {
        f64::from_le_bytes(bytes)
    }
    fn encode(value: f64, _: u32, _: (f64, f64)) -> [u8; 8] {
        if value.is_nan() { 0x7fff_ffff_ffff_ffff } else { value.to_bits() }.to_le_bytes()
    }
}

/// Calls `function::<BYTES, Sample>(...)` for a `SampleType`.
macro_rules! for_sample_type {
    ($sample_type:expr, $function:ident($($argument:expr),*)) => {{
        use crate::layout::SampleType;
        match $sample_type {
            SampleType::U8 => $function::<1, u8>($($argument),*),
            SampleType::S8 => $function::<1, i8>($($argument),*),
            SampleType::U16 => $function::<2, u16>($($argument),*),
            SampleType::S16 => $function::<2, i16>($($argument),*),
            SampleType::U32 => $function::<4, u32>($($argument),*),
            SampleType::S32 => $function::<4, i32>($($argument),*),
            SampleType::F32 => $function::<4, f32>($($argument),*),
            SampleType::F64 => $function::<8, f64>($($argument),*),
        }
    }};
}
pub(crate) use for_sample_type;

/// Sample number `index` of `bytes`, as it is stored.
pub fn sample_at<const BYTES: usize, S: Sample<BYTES>>(bytes: &[u8], index: usize) -> f64 {
    S::decode(bytes.as_chunks().0[index], 0).into()
}
