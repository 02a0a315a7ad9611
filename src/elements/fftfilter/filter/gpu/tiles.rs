//! Launches the kernels that filter by transforms.

use std::ops::Range;

use super::layout::LayoutCache;
use super::memory::{COMPLEX_BYTES, PassMemory, QueueMemory, batch_size};
use super::plan::{self, Fill, Grid, Kind, Response, TileAxis, Tiling};
use super::response::Gains;
use super::whole_frame;
use crate::cuda::{DeviceMemory, Queue, Result};
use crate::kernels::Plain;
use crate::kernels::common::Components;
use crate::kernels::fftfilter::{
    self as kernels, Border, BorderParams, HALF_BUILD, SLICES, Slices, Spread, TENSOR_TILE_BYTES,
    TileParams,
};

/// What one pass keeps from frame to frame.
#[derive(Default)]
pub struct Tiles {
    layout: LayoutCache,
    pub gains: Gains,
    border: DeviceMemory,
}

/// A pass that transforms.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub tiling: &'a Tiling,
    pub border: Option<&'a plan::Border>,
    pub response: &'a Response,
    pub grid: Grid,
    pub multiprocessors: usize,
}

impl Tiles {
    /// Queues some of the tiling's steps. With a border, those must be all of them.
    ///
    /// # Safety
    ///
    /// `memory` must be that of the pass, and the rows that the steps read must be there.
    pub unsafe fn filter(
        &mut self,
        queue: &Queue,
        work: &Work,
        memory: PassMemory,
        shared: &mut QueueMemory,
        steps: Range<usize>,
    ) -> Result<()> {
        let (Work { tiling, response, .. }, PassMemory { input, output, bias }) = (*work, memory);
        let layout = self.layout.get(queue, tiling)?;
        let gains = self.gains.of_tiling(queue, work, layout.order, shared)?;
        if tiling.is_whole() {
            // SAFETY: the caller's promise, and the layout and the gains are this work's.
            return unsafe { whole_frame::filter(queue, work, (layout, gains), memory, shared) };
        }
        let [x, y] =
            [tiling.x, tiling.y].map(|TileAxis { size, margin, kept, count }| kernels::TileAxis {
                size: size as i32,
                margin: margin as i32,
                kept: kept as i32,
                count: count as u32,
            });
        let in_step = input.count as usize * tiling.x.count;
        let (first, count) = (steps.start * in_step, steps.len() * in_step);
        let params = TileParams {
            input,
            output,
            // SAFETY: the caller's promise.
            border: work.border.map_or(Ok(Border::zeroed()), |border| unsafe {
                fill_border(queue, border, input, &mut self.border)
            })?,
            x,
            y,
            gains: gains.into(),
            bias,
            is_complex: (!response.band.is_real()).into(),
            gain_at_zero: response.at_zero() as f32,
            first: first as u32,
            count: count as u32,
            ..TileParams::zeroed()
        };
        let (kernel, blocks) = match tiling.kind {
            Kind::Large(slices) => {
                let params = TileParams { slices, ..params };
                // SAFETY: as below.
                return unsafe { large(queue, tiling, params, &mut shared.scratch) };
            }
            Kind::Tensor => (
                kernels::filter_tensor_tiles(HALF_BUILD).with_shared(TENSOR_TILE_BYTES),
                count.min(work.multiprocessors),
            ),
            _ => (kernels::filter_small_tiles(), count),
        };
        // SAFETY: the kernels read the input and its border at mirrored positions, and store only inside the output.
        unsafe { queue.launch(kernel, [blocks, 1, 1], &params) }
    }
}

/// # Safety
///
/// `params` must be the tiling's.
unsafe fn large(
    queue: &Queue,
    tiling: &Tiling,
    params: TileParams,
    scratch: &mut DeviceMemory,
) -> Result<()> {
    let (Tiling { x, y, .. }, Slices { count: slices, .. }) = (tiling, params.slices);
    let (count, columns) = (params.count as usize, x.size / SLICES * slices as usize);
    let bytes = columns * y.size * COMPLEX_BYTES;
    let batch = batch_size(bytes, params.input.count as usize * x.count * tiling.steps_down());
    let scratch = scratch.reserve(queue, batch * bytes)?.into();
    let [forward, middle, inverse] = [
        kernels::transform_rows(x.size),
        kernels::filter_columns(y.size),
        kernels::invert_rows(x.size),
    ];
    let steps = [
        (forward, y.size / forward.block[1]),
        (middle, columns / middle.block[0]),
        (inverse, y.kept.div_ceil(inverse.block[1])),
    ];
    for done in (0..count).step_by(batch) {
        let params = TileParams { scratch, first: params.first + done as u32, ..params };
        for (kernel, blocks) in steps {
            // SAFETY: the scratch was just reserved for a batch; the rest is the caller's promise.
            unsafe { queue.launch(kernel, [blocks, batch.min(count - done), 1], &params) }?;
        }
    }
    Ok(())
}

/// Queues the border's samples into `memory`.
///
/// # Safety
///
/// `input` must describe memory that outlives the queued work.
unsafe fn fill_border(
    queue: &Queue,
    wanted: &plan::Border,
    input: Components,
    memory: &mut DeviceMemory,
) -> Result<Border> {
    let ([x, y], [width, height, count]) =
        (wanted.size, [input.width as usize, input.height as usize, input.count as usize]);
    let (band_stride, in_sides) =
        ((width * input.pixel_bytes as usize).next_multiple_of(32), 2 * x * (height + 2 * y));
    // It may start up to 3 bytes late, to be aligned as the picture is.
    let component_bytes =
        (2 * y * band_stride + in_sides * input.sample_bytes as usize + 3).next_multiple_of(32);
    let border = Border {
        samples: memory.reserve(queue, count * component_bytes)?.into(),
        component_bytes: component_bytes as u32,
        band_stride: band_stride as u32,
        x: x as i32,
        y: y as i32,
    };
    let (spread, [period_x, period_y]) = match wanted.fill {
        Fill::Blur(spread) => (spread, [0; 2]),
        Fill::Repeat(periods) => (Spread::zeroed(), periods.map(|period| period as i32)),
    };
    let side_rows = (width + 2 * x) / (2 * x);
    let params =
        BorderParams { input, border, spread, period_x, period_y, side_rows: side_rows as i32 };
    // SAFETY: the kernel clamps its reads to the input, and the border was just reserved.
    unsafe {
        queue.launch_threads(
            kernels::fill_border(),
            [width + 2 * x, 2 * y + height.div_ceil(side_rows), count],
            &params,
        )
    }?;
    Ok(border)
}
