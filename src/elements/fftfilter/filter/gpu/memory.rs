//! The memory that the kernels of a pass work in.

use super::psf::DevicePsf;
use super::staged_fft::Launcher;
use crate::cuda::DeviceMemory;
use crate::kernels::common::{Complex, Components};
use crate::kernels::fftfilter::Level;

pub const COMPLEX_BYTES: usize = size_of::<Complex>();

/// What every way of running a pass starts from.
#[derive(Clone, Copy)]
pub struct PassMemory {
    pub input: Components,
    pub output: Components,
    pub bias: Level,
}

/// What the work on one queue uses in turn.
#[derive(Default)]
pub struct QueueMemory {
    pub scratch: DeviceMemory,
    pub psf: DevicePsf,
    pub launcher: Launcher,
}

/// How many of `count` spectra, of `bytes` each, go through the kernels together. A batch is about
/// what a large GPU's cache can hold.
pub fn batch_size(bytes: usize, count: usize) -> usize {
    ((40 << 20) / bytes).clamp(1, count)
}
