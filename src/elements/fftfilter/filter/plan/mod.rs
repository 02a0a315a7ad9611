//! What `cudafftfilter` computes, and how the work is cut up. No GStreamer and no CUDA.
//!
//! Multiplying a spectrum by a response is the same as convolving the picture with the response's
//! inverse transform, its impulse response. For most filters that dies away within a few dozen
//! pixels: its *reach*. Then a tile can be filtered on its own, if it has a margin that wide which is
//! thrown away afterwards (overlap-save). Where the margins would cost more than they save, the whole
//! frame is transformed at once. A narrow Gaussian needs no transform at all, and most other filters
//! only some [`slices`] of the spectrum. Both back ends run the same
//! [`Plan`], which is why they agree at 16 bits.

pub mod analysis;
pub mod border;
pub mod chirp;
mod direct;
pub mod gate;
pub mod inverse;
pub mod lines;
mod mask;
mod method;
mod passes;
mod psf;
mod reach;
mod response;
pub mod slices;
pub mod table;
mod tiling;
pub mod view;

pub use direct::Direct;
pub use mask::Mask;
pub use method::{Method, Portion};
pub use passes::{Filter, Level, Pass, Plan};
pub use psf::{MAX_PSF_SIDE, Psf, remove_background};
pub use response::{Band, Notch, Response, Slope};
pub use tiling::{TileAxis, Tiling};

pub use crate::kernels::fftfilter::MAX_NOTCHES;
use crate::layout::Group;

/// The index that position `i` has in a line of `length` that goes on mirrored at both ends.
pub fn mirror(i: isize, length: usize) -> usize {
    if (0..length as isize).contains(&i) {
        return i as usize;
    }
    let folded = i.rem_euclid(2 * length as isize) as usize;
    folded.min(2 * length - 1 - folded)
}

/// The frequency, in bins, that index `k` of a transform stands for.
pub fn signed_bin(k: usize, period: usize) -> isize {
    if 2 * k > period { k as isize - period as isize } else { k as isize }
}

/// The index at which a transform holds the frequency `bin`.
pub fn wrapped_bin(bin: isize, period: usize) -> usize {
    bin.rem_euclid(period as isize) as usize
}

/// The value that has `share` of the others below it. There must be one.
pub fn quantile(values: impl Iterator<Item = f32>, share: f32) -> f32 {
    let mut values: Vec<_> = values.collect();
    let index = (share * (values.len() - 1) as f32).round() as usize;
    *values.select_nth_unstable_by(index, f32::total_cmp).1
}
