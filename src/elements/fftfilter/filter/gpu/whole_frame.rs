//! Launches the kernels that transform a picture as a whole.

use super::layout::Layout;
use super::memory::{COMPLEX_BYTES, PassMemory, QueueMemory, batch_size};
use super::plan::{CELL_BYTES, Kind, Response, Tiling};
use super::tiles::Work;
use crate::cuda::{Address, Queue, Result};
use crate::kernels::Kernel;
use crate::kernels::fftfilter::{
    self as kernels, CosineParams, SLICES, Slices, WholeFrameParams, pairs_in_slice,
};

/// # Safety
///
/// `memory` must be that of the pass, and the layout and the gains those of its work.
pub unsafe fn filter(
    queue: &Queue,
    work: &Work,
    tables: (&Layout, Address),
    memory: PassMemory,
    shared: &mut QueueMemory,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match work.tiling.kind {
            Kind::Cosine(slices) => at_usual_size(queue, work, slices, tables, memory, shared),
            _ => at_any_size(queue, work, tables, memory, shared),
        }
    }
}

/// Those of kernels/fftfilter/cosine.h.
pub fn cosine_kernels(tiling: &Tiling, response: &Response) -> [Kernel<CosineParams>; 3] {
    let columns = if response.band.is_real() {
        kernels::filter_pair_by_real
    } else {
        kernels::filter_pair_by_complex
    };
    [
        kernels::transform_two_rows(tiling.x.size),
        columns(tiling.y.size),
        kernels::invert_row(tiling.x.size),
    ]
}

/// # Safety
///
/// As for [`filter`].
unsafe fn at_usual_size(
    queue: &Queue,
    work: &Work,
    slices: Slices,
    (layout, gains): (&Layout, Address),
    PassMemory { input, output, bias }: PassMemory,
    shared: &mut QueueMemory,
) -> Result<()> {
    let ([width, height], components) = (work.tiling.size(), input.count as usize);
    let bytes = 2 * SLICES * pairs_in_slice(width) * height * COMPLEX_BYTES;
    let batch = batch_size(bytes, components);
    let (gains, scratch) = (gains.into(), shared.scratch.reserve(queue, batch * bytes)?.into());
    let steps = cosine_kernels(work.tiling, work.response).into_iter().zip([
        height / 2,
        layout.order.strips / 2,
        height,
    ]);
    for first in (0..components).step_by(batch) {
        let (pairs_in_slice, first_component) = (pairs_in_slice(width) as u32, first as u32);
        let params = CosineParams {
            input,
            output,
            gains,
            slices,
            pairs_in_slice,
            bias,
            scratch,
            first_component,
        };
        for (kernel, lines) in steps.clone() {
            // SAFETY: each kernel was built for the length of the picture's lines, and a block touches
            // only its own lines, in the frame and in its component's share of the scratch.
            unsafe { queue.launch(kernel, [lines, batch.min(components - first), 1], &params) }?;
        }
    }
    Ok(())
}

/// # Safety
///
/// As for [`filter`].
unsafe fn at_any_size(
    queue: &Queue,
    &Work { tiling, response, .. }: &Work,
    (&Layout { order, ffts: [across, down], axes: [x, y], groups, tables }, gains): (
        &Layout,
        Address,
    ),
    PassMemory { input, output, bias }: PassMemory,
    QueueMemory { scratch, launcher, .. }: &mut QueueMemory,
) -> Result<()> {
    let (terms, components, (_, own)) =
        (response.band.terms(), input.count as usize, tiling.remainder());
    // A strip also has room to stash its spectrum.
    let strip_cells = (groups * order.lines).max(order.rows).next_multiple_of(8);
    let bytes = terms * order.strips * strip_cells * CELL_BYTES;
    let batch = batch_size(bytes, components);
    let params = WholeFrameParams {
        input,
        output,
        fft: across,
        x,
        y,
        gains: gains.into(),
        bias,
        scratch: scratch.reserve(queue, batch * bytes)?.into(),
        tables: tables.0.into(),
        table_words: tables.1 as u32,
        strips: order.strips as u32,
        strip_cells: strip_cells as u32,
        groups: groups as u32,
        terms: terms as u32,
        first_component: 0,
        own,
        gain_at_zero: response.at_zero() as f32 - own,
    };
    let steps: [(fn(usize) -> _, _, _); 3] = [
        (kernels::transform_frame_rows, across, groups / 2),
        (kernels::filter_frame_columns, down, order.strips),
        (kernels::invert_frame_rows, across, if terms == 1 { groups / 2 } else { groups }),
    ];
    for first in (0..components).step_by(batch) {
        for (kernel, fft, blocks) in steps {
            let grid = [blocks, batch.min(components - first)];
            let params = |fft| WholeFrameParams { fft, first_component: first as u32, ..params };
            // SAFETY: the scratch was just reserved for a batch; the rest is the caller's promise.
            unsafe { launcher.launch(queue, (kernel, tiling.precision()), fft, grid, params) }?;
        }
    }
    Ok(())
}
