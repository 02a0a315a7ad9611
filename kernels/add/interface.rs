//! `cudaadd`'s kernels.

use super::common::{IN_DOUBLES, IN_FLOATS};
use super::{In, Out};

/// The longest pattern of constants, which is one for each audio channel.
pub const LONGEST_PATTERN: usize = 64;

shared! {
    use {LONGEST_PATTERN};

    /// `Real` is the type that the arithmetic is done in.
    struct AddParams<Real> {
        output: Out<u8>,
        input: In<u8>,
        /// May be null.
        operand: In<u8>,
        /// For the kernels of a flat field, a float for each sample.
        gains: In<u8>,
        output_stride: u32,
        input_stride: u32,
        operand_stride: u32,
        gain_stride: u32,
        row_samples: u32,
        rows: u32,
        /// A row reads the operand from this sample on, and goes round at `operand_samples`.
        operand_start: u32,
        operand_samples: u32,
        shift: u32,
        /// A row's samples take this many of the entries below in turn.
        period: u32,
        lowest: Real,
        highest: Real,
        weight: [Real; 4],
        zero: [Real; 4],
        black: [Real; 4],
        constant: [Real; LONGEST_PATTERN],
    }
}

// The special builds are for a flat field.
kernels! {
    "add/add" for _variant in IN_FLOATS {
        add_samples(AddParams<f32>) in [256, 1];
        add_vectors(AddParams<f32>) in [256, 1];
    }
    "add/add" for _variant in IN_DOUBLES {
        add_double_samples(AddParams<f64>) in [256, 1];
        add_double_vectors(AddParams<f64>) in [256, 1];
    }
}
