//! Launches the overlap-save kernels.

use std::ops::Range;

use super::memory::{COMPLEX_BYTES, PassMemory, batch_size};
use super::plan::{Border, Fill, TileAxis, Tiling};
use crate::cuda::{Address, DeviceMemory, Queue, Result};
use crate::kernels::Plain;
use crate::kernels::common::Components;
use crate::kernels::fftfilter::{self as kernels, BorderParams, COPIED_ROWS, Spread, TileParams};

fn pairs_in_batch(tiling: &Tiling, components: usize) -> usize {
    batch_size(tiling.columns() * tiling.y.size, components * tiling.x.count * tiling.pair_rows())
}

pub fn scratch_bytes(tiling: &Tiling, components: usize) -> usize {
    if tiling.is_small() {
        0
    } else {
        pairs_in_batch(tiling, components) * tiling.columns() * tiling.y.size * COMPLEX_BYTES
    }
}

/// `origin` is where the output's first sample lies in the input.
///
/// # Safety
///
/// `memory` must be that of a pass with this tiling, with [`scratch_bytes`] of scratch.
pub unsafe fn filter(
    queue: &Queue,
    tiling: &Tiling,
    memory: PassMemory,
    origin: [usize; 2],
    pair_rows: Range<usize>,
) -> Result<()> {
    let PassMemory { input, output, response, bias, scratch } = memory;
    let Tiling { x: across, y: down, slices } = *tiling;
    let [x, y] = [across, down].map(|TileAxis { size, margin, kept, count }| kernels::TileAxis {
        size: size as i32,
        margin: margin as i32,
        kept: kept as i32,
        count: count as u32,
    });
    let ([border_x, border_y], scratch) = (origin.map(|at| at as i32), scratch.into());
    let per_row = input.count as usize * across.count;
    let pairs = pair_rows.start * per_row..pair_rows.end * per_row;
    let batch =
        if tiling.is_small() { usize::MAX } else { pairs_in_batch(tiling, input.count as usize) };

    for first in pairs.clone().step_by(batch) {
        let (count, first_pair) = (batch.min(pairs.end - first), first as u32);
        let params = TileParams {
            input,
            output,
            x,
            y,
            response,
            slices,
            bias,
            scratch,
            first_pair,
            border_x,
            border_y,
        };
        // SAFETY: the kernels read the input at mirrored or clamped positions, store only inside the
        // output, and use one tile's slices of scratch for each of the `count` pairs.
        unsafe {
            if tiling.is_small() {
                queue.launch(kernels::filter_small_tiles(), [count, 1, 1], &params)?;
                continue;
            }
            let (forward, columns, inverse) = (
                kernels::transform_rows(across.size),
                kernels::filter_columns(down.size),
                kernels::invert_rows(across.size),
            );
            queue.launch(forward, [down.size / forward.block[1], count, 1], &params)?;
            queue.launch(columns, [tiling.columns() / columns.block[0], count, 1], &params)?;
            queue.launch(inverse, [down.kept.div_ceil(inverse.block[1]), count, 1], &params)?;
        }
    }
    Ok(())
}

/// Queues a copy of `input` into `memory`, with the border round it.
///
/// # Safety
///
/// `input` must describe memory that outlives the queued work.
pub unsafe fn with_border(
    queue: &Queue,
    border: &Border,
    input: Components,
    memory: &mut DeviceMemory,
) -> Result<Components> {
    let [inner_width, inner_height, count] =
        [input.width as usize, input.height as usize, input.count as usize];
    let (width, height) = (inner_width + 2 * border.size[0], inner_height + 2 * border.size[1]);
    let stride = (width * input.sample_bytes as usize).next_multiple_of(32);
    let start = memory.reserve(queue, count * stride * height)?;
    let output = Components {
        first: std::array::from_fn(|index| (start + (index * stride * height) as Address).into()),
        stride: input.stride.map(|_| stride as u32),
        width: width as i32,
        height: height as i32,
        pixel_bytes: input.sample_bytes,
        ..input
    };
    let [border_x, border_y] = border.size.map(|size| size as i32);
    let (spread, [period_x, period_y]) = match border.fill {
        Fill::Blur(spread) => (spread, [0; 2]),
        Fill::Repeat(periods) => (Spread::zeroed(), periods.map(|period| period as i32)),
    };
    let side_rows = width / (2 * border.size[0]);
    let first_copying_block = 2 * border.size[1] + inner_height.div_ceil(side_rows);
    let params = BorderParams {
        input,
        output,
        spread,
        period_x,
        period_y,
        border_x,
        border_y,
        side_rows: side_rows as i32,
        first_copying_block: first_copying_block as u32,
    };
    let threads = [width, first_copying_block + inner_height.div_ceil(COPIED_ROWS), count];
    // SAFETY: the kernel clamps its reads to the input, and the output was just reserved.
    unsafe { queue.launch_threads(kernels::add_border(), threads, &params) }?;
    Ok(output)
}
