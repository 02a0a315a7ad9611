//! The memory that the kernels of a pass work in.

use crate::cuda::Address;
use crate::kernels::common::{Complex, Components};
use crate::kernels::fftfilter::{Level, Table};

pub const COMPLEX_BYTES: usize = size_of::<Complex>();

/// What every way of running a pass starts from.
#[derive(Clone, Copy)]
pub struct PassMemory {
    pub input: Components,
    pub output: Components,
    pub response: Table,
    pub bias: Level,
    pub scratch: Address,
}

/// How many of `count` spectra, of `points` each, go through the kernels together. A batch is about
/// what a large GPU's cache can hold.
pub fn batch_size(points: usize, count: usize) -> usize {
    ((40 << 20) / (points * COMPLEX_BYTES)).clamp(1, count)
}
