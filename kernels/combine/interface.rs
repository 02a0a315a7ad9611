//! `cudacombine`'s kernels.

use super::common::{F32, IN_DOUBLES, IN_FLOATS, S8, S16, U8, U16};
use super::{In, Out};

pub const MOST_INPUTS: usize = 16;

pub const ADD: usize = 0;
pub const SUBTRACT: usize = 1;
pub const DIFFERENCE: usize = 2;
pub const MULTIPLY: usize = 3;
pub const DIVIDE: usize = 4;
pub const MINIMUM: usize = 5;
pub const MAXIMUM: usize = 6;
pub const AVERAGE: usize = 7;
pub const CORRELATE: usize = 8;

const PARTS_IN_FLOATS: &[usize] = &[U8, S8, U16, S16, F32];

/// What becomes of a sample: it is combined, it is combined as chroma that follows its luma, or it
/// is the first input's.
pub const COMBINED: usize = 0;
pub const FOLLOWS_LUMA: usize = 1;
pub const PASSED: usize = 2;

shared! {
    use {
        MOST_INPUTS, ADD, SUBTRACT, DIFFERENCE, MULTIPLY, DIVIDE, MINIMUM, MAXIMUM, AVERAGE, CORRELATE,
        COMBINED, FOLLOWS_LUMA, PASSED
    };

    /// `Real` is the type that the arithmetic is done in.
    struct CombineParams<Real> {
        output: Out<u8>,
        input: [In<u8>; MOST_INPUTS],
        /// The luma of a row's first pixel.
        luma: [In<u8>; MOST_INPUTS],
        input_stride: [u32; MOST_INPUTS],
        luma_stride: [u32; MOST_INPUTS],
        output_stride: u32,
        /// Bytes from the luma of one period to that of the next.
        luma_step: u32,
        /// How far ahead of its own loads a thread has the cache fetch.
        bytes_ahead: u32,
        inputs: u32,
        operation: u32,
        row_samples: u32,
        rows: u32,
        shift: u32,
        /// A row's samples take this many of the roles, zeros and constants in turn.
        period: u32,
        role: [u32; 4],
        /// The bits of eight bytes that lie in `PASSED` samples.
        passed_bits: [u32; 2],
        zero: [Real; 4],
        constant: [Real; 4],
        weight: [Real; MOST_INPUTS],
        black: Real,
        /// What counts as 1 in a product or a quotient, and 1 over that.
        unit: Real,
        per_unit: Real,
        lowest: Real,
        highest: Real,
    }
}

// The special builds are for chroma that follows its luma.
kernels! {
    "combine/combine" for _variant in IN_FLOATS {
        combine_samples(CombineParams<f32>) in [256, 1];
        combine_vectors(CombineParams<f32>) in [256, 1];
        combine_plain_vectors(CombineParams<f32>) in [256, 1];
    }
    "combine/combine" for _variant in IN_DOUBLES {
        combine_double_samples(CombineParams<f64>) in [256, 1];
        combine_double_vectors(CombineParams<f64>) in [256, 1];
    }
    "combine/complex" for _variant in PARTS_IN_FLOATS {
        combine_complex(CombineParams<f32>) in [256, 1];
    }
    "combine/complex" for _variant in IN_DOUBLES {
        combine_double_complex(CombineParams<f64>) in [256, 1];
    }
}
