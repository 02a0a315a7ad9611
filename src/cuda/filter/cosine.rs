//! Launches the kernels of kernels/cosine.h.

use cust::DeviceCopy;

use super::params::{BATCH_BYTES, COMPLEX_BYTES, Components, Level, PassMemory, Table};
use crate::cuda::module::Kernel;
use crate::cuda::queue::Shape;
use crate::cuda::{Address, Queue, Result};
use crate::filter::Group;

const TRANSFORM_TWO_ROWS: Kernel = Kernel::new("cosine_rows", c"transform_two_rows");
const FILTER_PAIR_BY_REAL: Kernel = Kernel::new("cosine_columns", c"filter_pair_by_real");
const FILTER_PAIR_BY_COMPLEX: Kernel = Kernel::new("cosine_columns", c"filter_pair_by_complex");
const INVERT_ROW: Kernel = Kernel::new("cosine_rows", c"invert_row");

#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
struct Params {
    input: Components,
    output: Components,
    response: Table,
    bias: Level,
    scratch: Address,
    first_component: u32,
}

/// As in kernels/mixed_fft.h.
fn mixed_fft_threads(length: usize) -> usize {
    let outer = || (2..=16).step_by(2);
    let splits =
        outer().flat_map(|first| outer().map(move |last| [first, length / first / last, last]));
    let whole =
        splits.filter(|radices| radices.iter().product::<usize>() == length && radices[1] <= 16);
    length
        / whole
            .flat_map(|radices| radices.into_iter().min())
            .max()
            .expect("the kernels were built for this length")
}

fn components_in_batch(group: &Group) -> usize {
    (BATCH_BYTES / (group.width * group.height * COMPLEX_BYTES)).clamp(1, group.components.len())
}

pub fn scratch_bytes(group: &Group) -> usize {
    components_in_batch(group) * group.width * group.height * COMPLEX_BYTES
}

/// # Safety
///
/// `memory` must be that of a whole-frame pass over `group`, with [`scratch_bytes`] of scratch.
pub unsafe fn filter(queue: &Queue, group: &Group, memory: PassMemory) -> Result<()> {
    let PassMemory { input, output, response, bias, scratch } = memory;
    let Group { width, height, .. } = *group;
    let (row_block, column_block) =
        ([mixed_fft_threads(width), 1, 1], [2, mixed_fft_threads(height), 1]);
    let filter_pair =
        if response.is_complex == 0 { FILTER_PAIR_BY_REAL } else { FILTER_PAIR_BY_COMPLEX };
    let steps = [
        (TRANSFORM_TWO_ROWS.of_length(width), height / 2, row_block),
        (filter_pair.of_length(height), width / 2, column_block),
        (INVERT_ROW.of_length(width), height, row_block),
    ];

    let (components, batch) = (group.components.len(), components_in_batch(group));
    for first in (0..components).step_by(batch) {
        let params =
            Params { input, output, response, bias, scratch, first_component: first as u32 };
        for (kernel, lines, block) in steps {
            let shape = Shape { grid: [lines, batch.min(components - first), 1], block };
            // SAFETY: each kernel was built for the length of the group's lines, and a block touches
            // only its own lines, in the frame and in its component's share of the scratch.
            unsafe { queue.launch(kernel, shape, &params) }?;
        }
    }
    Ok(())
}
