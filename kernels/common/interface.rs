//! What the kernels of several elements use.

use super::{In, Out};

/// `Complex` in complex.h, which the host only points to.
pub type Complex = [f32; 2];

/// The most that a thread loads at once, from an address that is a multiple of it.
pub const VECTOR_BYTES: usize = 16;
/// The four sites of a Bayer mosaic.
pub const MOST_COMPONENTS: usize = 4;

/// The types of sample.
pub const U8: usize = 0;
pub const U16: usize = 1;
pub const S16: usize = 2;
pub const U32: usize = 3;
pub const S32: usize = 4;
pub const F32: usize = 5;
pub const F64: usize = 6;
pub const S8: usize = 7;
/// Added to `U8` or `U16`, it selects an elementwise kernel's build for the one case that it treats apart.
pub const SPECIAL: usize = 8;
/// An elementwise kernel is built once for each type of sample, and does its arithmetic in `f32` or in `f64`.
pub const IN_FLOATS: &[usize] = &[U8, S8, U16, S16, F32, SPECIAL + U8, SPECIAL + U16];
pub const IN_DOUBLES: &[usize] = &[U32, S32, F64];

shared! {
    use {VECTOR_BYTES, MOST_COMPONENTS, U8, U16, S16, U32, S32, F32, F64, S8, SPECIAL};

    /// Components of one size and encoding, such as R, G and B, or one field of U and V.
    struct Components {
        first: [Out<u8>; MOST_COMPONENTS],
        stride: [u32; MOST_COMPONENTS],
        count: u32,
        width: i32,
        height: i32,
        pixel_bytes: u32,
        sample_bytes: u32,
        /// Unused low bits of a stored sample.
        shift: u32,
        maximum: f32,
    }

    struct CopyParams {
        to: Out<u8>,
        from: In<u8>,
        to_stride: u32,
        from_stride: u32,
        row_bytes: u32,
        rows: u32,
        /// Whether to exchange the two bytes of each 16-bit word.
        swaps_bytes: u32,
    }
}

kernels! {
    "common/copy" {
        copy_rows(CopyParams) in [256, 1];
    }
}

/// The threads that share one line in line_fft.h.
pub fn line_threads(length: usize) -> usize {
    length / if length.is_multiple_of(256) { 16 } else { 12 }
}

/// The block of a kernel that runs line_fft.h along rows: the threads of a row, then rows.
pub fn row_block(length: usize) -> [usize; 2] {
    let rows = match length {
        ..=256 => 8,
        257..=512 => 4,
        513..=1280 => 2,
        _ => 1,
    };
    [line_threads(length), rows]
}

/// The same down columns: columns, then the threads of a column.
pub fn column_block(length: usize) -> [usize; 2] {
    let columns = match length {
        ..=512 => 8,
        513..=1280 => 4,
        1281..=2560 => 2,
        _ => 1,
    };
    [columns, line_threads(length)]
}

/// The fewest threads that mixed_fft.h can do a line with: one for each transform of the least of
/// its three radices. None is over 16, and the outer two are even.
pub fn mixed_fft_threads(length: usize) -> usize {
    let outer = || (2..=16).step_by(2);
    let splits =
        outer().flat_map(|first| outer().map(move |last| [first, length / first / last, last]));
    let whole =
        splits.filter(|radices| radices.iter().product::<usize>() == length && radices[1] <= 16);
    let least_radix = whole.flat_map(|radices| radices.into_iter().min()).max();
    length / least_radix.expect("the length splits into three radices")
}
