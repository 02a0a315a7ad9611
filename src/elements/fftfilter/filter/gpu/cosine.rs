//! Launches the kernels of kernels/fftfilter/cosine.h.

use super::memory::{COMPLEX_BYTES, PassMemory, batch_size};
use super::plan::pairs_of_slice;
use crate::cuda::{Queue, Result};
use crate::kernels::fftfilter::{self as kernels, CosineParams, SLICES, Slices, pairs_in_slice};
use crate::layout::Group;

fn components_in_batch(group: &Group) -> usize {
    batch_size(group.width * group.height, group.components.len())
}

pub fn scratch_bytes(group: &Group) -> usize {
    let padded_width = 2 * SLICES * pairs_in_slice(group.width);
    components_in_batch(group) * padded_width * group.height * COMPLEX_BYTES
}

/// # Safety
///
/// `memory` must be that of a whole-frame pass over `group`, with [`scratch_bytes`] of scratch.
pub unsafe fn filter(
    queue: &Queue,
    group: &Group,
    slices: Slices,
    memory: PassMemory,
) -> Result<()> {
    let PassMemory { input, output, response, bias, scratch } = memory;
    let Group { width, height, .. } = *group;
    let filter_pair = if response.is_complex == 0 {
        kernels::filter_pair_by_real
    } else {
        kernels::filter_pair_by_complex
    };
    let steps = [
        (kernels::transform_two_rows(width), height / 2),
        (
            filter_pair(height),
            slices.numbers().map(|slice| pairs_of_slice(width, slice).len()).sum(),
        ),
        (kernels::invert_row(width), height),
    ];

    let (components, batch) = (group.components.len(), components_in_batch(group));
    for first in (0..components).step_by(batch) {
        let params = CosineParams {
            input,
            output,
            response,
            slices,
            pairs_in_slice: pairs_in_slice(width) as u32,
            bias,
            scratch: scratch.into(),
            first_component: first as u32,
        };
        for (kernel, lines) in steps {
            let grid = [lines, batch.min(components - first), 1];
            // SAFETY: each kernel was built for the length of the group's lines, and a block touches
            // only its own lines, in the frame and in its component's share of the scratch.
            unsafe { queue.launch(kernel, grid, &params) }?;
        }
    }
    Ok(())
}
