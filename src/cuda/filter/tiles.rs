//! Launches the overlap-save kernels.

use std::ops::Range;

use cust::DeviceCopy;

use super::params::{
    BATCH_BYTES, COMPLEX_BYTES, Components, Level, PassMemory, Table, column_block, row_block,
};
use crate::cuda::memory::Cached;
use crate::cuda::module::Kernel;
use crate::cuda::queue::Shape;
use crate::cuda::{Address, DeviceMemory, Queue, Result};
use crate::filter::border::{Border, Tap};
use crate::filter::{TileAxis, Tiling};

const SMALL_TILES: Kernel = Kernel::new("small_tiles", c"filter_small_tiles");
const TRANSFORM_ROWS: Kernel = Kernel::new("tile_rows", c"transform_rows");
const TRANSFORM_FADED_ROWS: Kernel = Kernel::new("faded_rows", c"transform_faded_rows");
const FILTER_COLUMNS: Kernel = Kernel::new("tile_columns", c"filter_columns");
const INVERT_ROWS: Kernel = Kernel::new("tile_rows", c"invert_rows");
const COPY_INSIDE_BORDER: Kernel = Kernel::new("border", c"copy_inside_border");
const BLUR_BORDER: Kernel = Kernel::new("border", c"blur_border");

/// As in kernels/tiling.h.
#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
struct TileParams {
    input: Components,
    output: Components,
    x: [u32; 4],
    y: [u32; 4],
    response: Table,
    bias: Level,
    scratch: Address,
    first_pair: u32,
}

/// As in kernels/faded_rows.cu, after its `TileParams`.
#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
pub struct Fade {
    mean: Level,
    fades: [Address; 2],
    border: [u32; 2],
}

#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
struct FadedParams(TileParams, Fade);

/// As in kernels/border.cu.
#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
struct BorderParams {
    input: Components,
    output: Components,
    taps: Address,
    tap_count: u32,
    border: [u32; 2],
}

fn pairs_in_batch(tiling: &Tiling, components: usize) -> usize {
    let pairs = components * tiling.x.count * tiling.pair_rows();
    (BATCH_BYTES / (tiling.points() * COMPLEX_BYTES)).clamp(1, pairs)
}

pub fn scratch_bytes(tiling: &Tiling, components: usize) -> usize {
    if tiling.is_small() {
        0
    } else {
        pairs_in_batch(tiling, components) * tiling.points() * COMPLEX_BYTES
    }
}

/// # Safety
///
/// `memory` must be that of a pass with this tiling, with [`scratch_bytes`] of scratch.
pub unsafe fn filter(
    queue: &Queue,
    tiling: &Tiling,
    memory: PassMemory,
    fade: Option<Fade>,
    pair_rows: Range<usize>,
) -> Result<()> {
    let PassMemory { input, output, response, bias, scratch } = memory;
    let Tiling { x: across, y: down } = *tiling;
    let [x, y] = [across, down].map(|TileAxis { size, margin, kept, count }| {
        [size, margin, kept, count].map(|n| n as u32)
    });
    let per_row = input.count as usize * across.count;
    let pairs = pair_rows.start * per_row..pair_rows.end * per_row;
    let batch =
        if tiling.is_small() { usize::MAX } else { pairs_in_batch(tiling, input.count as usize) };

    for first in pairs.clone().step_by(batch) {
        let count = batch.min(pairs.end - first);
        let params =
            TileParams { input, output, x, y, response, bias, scratch, first_pair: first as u32 };
        let rows = |rows: usize| {
            let block = row_block(across.size);
            Shape { grid: [rows.div_ceil(block[1]), count, 1], block }
        };
        let block = column_block(down.size);
        let columns = Shape { grid: [across.size / block[0], count, 1], block };
        // SAFETY: the kernels read the input through mirrored or clamped positions, store only
        // inside the output, and use one tile of scratch for each of the `count` pairs.
        unsafe {
            if tiling.is_small() {
                queue.launch(
                    SMALL_TILES,
                    Shape { grid: [count, 1, 1], block: [256, 1, 1] },
                    &params,
                )?;
                continue;
            }
            match fade {
                Some(fade) => queue.launch(
                    TRANSFORM_FADED_ROWS.of_length(across.size),
                    rows(down.size),
                    &FadedParams(params, fade),
                )?,
                None => {
                    queue.launch(TRANSFORM_ROWS.of_length(across.size), rows(down.size), &params)?
                }
            }
            queue.launch(FILTER_COLUMNS.of_length(down.size), columns, &params)?;
            queue.launch(INVERT_ROWS.of_length(across.size), rows(down.kept), &params)?;
        }
    }
    Ok(())
}

/// What deconvolution keeps on the device for one pass.
#[derive(Default)]
pub struct Bordered {
    taps: Cached<Vec<Tap>>,
    fades: [Cached<Vec<f32>>; 2],
    picture: DeviceMemory,
}

impl Bordered {
    /// Queues a copy of `input` with a border round it, to stand in for it.
    ///
    /// # Safety
    ///
    /// `input` must describe memory that outlives the queued work.
    pub unsafe fn extend(
        &mut self,
        queue: &Queue,
        border: &Border,
        input: Components,
        mean: Level,
    ) -> Result<(Components, Fade)> {
        const ROWS_IN_BLOCK: usize = 16;
        let width = input.width as usize + 2 * border.size[0];
        let height = input.height as usize + 2 * border.size[1];
        let stride = (width * input.sample_bytes as usize).next_multiple_of(32);
        let start = self.picture.reserve(queue, input.count as usize * stride * height)?;
        let output = Components {
            first: [0, 1, 2].map(|index| start + (index * stride * height) as Address),
            stride: [stride as u32; 3],
            width: width as u32,
            height: height as u32,
            pixel_bytes: input.sample_bytes,
            ..input
        };
        let taps = self.taps.copy_of(queue, &border.taps)?;
        let fades = [
            self.fades[0].copy_of(queue, &border.fades[0])?,
            self.fades[1].copy_of(queue, &border.fades[1])?,
        ];
        let (tap_count, size) = (border.taps.len() as u32, border.size.map(|size| size as u32));
        let params = BorderParams { input, output, taps, tap_count, border: size };
        let [inner_width, inner_height, count] =
            [input.width, input.height, input.count].map(|n| n as usize);
        let shape =
            |across: usize, down: usize| Shape::covering([across, down, count], [256, 1, 1]);
        // SAFETY: the kernels clamp their reads to the input, and the output was just reserved.
        unsafe {
            queue.launch(
                COPY_INSIDE_BORDER,
                shape(inner_width, inner_height.div_ceil(ROWS_IN_BLOCK)),
                &params,
            )?;
            queue.launch(
                BLUR_BORDER,
                shape(width * height - inner_width * inner_height, 1),
                &params,
            )?;
        }
        Ok((output, Fade { mean, fades, border: size }))
    }
}
