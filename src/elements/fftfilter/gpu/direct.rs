//! Launches kernels/fftfilter/direct.cu.

use std::ops::Range;

use super::PassMemory;
use crate::cuda::{Queue, Result};
use crate::elements::fftfilter::plan::Direct;
use crate::kernels::fftfilter::{DIRECT_COLUMNS, DIRECT_ROWS, DirectParams, convolve_directly};

/// # Safety
///
/// `memory` must be that of a pass, and each of the strips must start inside it.
pub unsafe fn filter(
    queue: &Queue,
    &Direct { radius, taps }: &Direct,
    PassMemory { input, output, bias, .. }: PassMemory,
    strips: Range<usize>,
) -> Result<()> {
    if strips.is_empty() {
        return Ok(());
    }
    let first_row = (strips.start * DIRECT_ROWS) as i32;
    let params = DirectParams { input, output, taps, bias, first_row };
    let across = (input.width as usize).div_ceil(DIRECT_COLUMNS - 2 * radius);
    let grid = [across * input.count as usize, strips.len(), 1];
    // SAFETY: the kernel reads the input through mirrored positions, and stores only inside the output.
    unsafe { queue.launch(convolve_directly(radius), grid, &params) }
}
