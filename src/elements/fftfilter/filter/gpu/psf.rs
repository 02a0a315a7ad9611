//! Launches kernels/fftfilter/psf.cu and psf_fft.cu, which make a response's table from its PSF.

use std::sync::Arc;

use super::memory::{COMPLEX_BYTES, QueueMemory};
use super::plan::{CELL_BYTES, DOUBT, Factors, Grid, PassBand, Precision, Psf, Response, inverse};
use super::staged_fft::Launcher;
use crate::cuda::{Address, Cached, DeviceMemory, Queue, Result};
use crate::kernels::fftfilter::{
    self as kernels, FadeParams, FftLinesParams, ForwardFft, LinesParams, Segment, TILE_LENGTHS,
    WienerParams,
};

/// Real weights on the device, row by row. Both sides are odd, and the centre is in the middle.
#[derive(Clone, Copy)]
struct Weights {
    address: Address,
    size: [usize; 2],
}

/// Points that lie `strides` apart along a line and from line to line.
fn segment(first: isize, count: usize, strides: [usize; 2], is_complex: bool) -> Segment {
    let [point_stride, line_stride] =
        strides.map(|stride| (stride << usize::from(is_complex)) as u32);
    Segment {
        first: first as i32,
        count: count as u32,
        point_stride,
        line_stride,
        is_complex: is_complex.into(),
    }
}

fn centred(count: usize, strides: [usize; 2], is_complex: bool) -> Segment {
    segment(-(count as isize / 2), count, strides, is_complex)
}

/// A plain forward transform of `lines` lines, along one axis of `grid`.
fn lines(
    (input, given): (Address, Segment),
    (output, wanted): (Address, Segment),
    lines: usize,
    grid: &Grid,
    axis: usize,
) -> LinesParams {
    LinesParams {
        input: input.into(),
        output: output.into(),
        given,
        wanted,
        lines: lines as u32,
        period: grid.period[axis] as u32,
        step: grid.step[axis] as u32,
        is_inverse: 0,
        averages_nyquist: 1,
        scale: 1.0,
        offset: 0.0,
    }
}

const MOST_SUMMED: u32 = 48;

/// # Safety
///
/// Both segments must lie in memory that outlives the queued work, for each line. Unless the lines have a tile's length
/// and a step of 1, and no more than that length is given, the whole of each must be wanted.
unsafe fn transform(queue: &Queue, launcher: &mut Launcher, params: &LinesParams) -> Result<()> {
    let [period, lines] = [params.period, params.lines].map(|count| count as usize);
    // A plain sum of a few points costs less than the FFT of a whole picture's side.
    let is_worth_it = || {
        params.given.count > MOST_SUMMED
            && Factors::new(period, Precision::Single).cells() * CELL_BYTES
                <= queue.device().shared_bytes
    };
    let has_fft = params.step == 1
        && params.given.count <= params.period
        && (TILE_LENGTHS.contains(&period) || is_worth_it());
    // SAFETY: the kernels touch only those segments.
    unsafe {
        if has_fft {
            let (fft, precision) = (launcher.forward(queue, period)?, Precision::Single);
            let params =
                |stages| FftLinesParams { lines: *params, fft: ForwardFft { stages, ..fft } };
            launcher.launch(
                queue,
                (kernels::transform_lines, precision),
                fft.stages,
                [lines.div_ceil(precision.lines()), 1],
                params,
            )
        } else {
            queue.launch_threads(kernels::sum_lines(), [period, lines, 1], params)
        }
    }
}

/// The least `balance` at which the inverse is found here, for gains a unit apart. Wiener's formula divides the rounding
/// errors of a float32 transform by about `balance`, and below this they would show at 16 bits.
const LEAST_BALANCE: f64 = 1e-3;

/// Whether [`fill`] is accurate enough for this response.
pub fn is_accurate(response: &Response) -> bool {
    !matches!(response.band, PassBand::Deconvolve { balance, .. }
        if balance < LEAST_BALANCE * response.gain_range().abs())
}

/// For the passes on one queue.
#[derive(Default)]
pub struct DevicePsf {
    weights: Cached<Arc<Psf>>,
    /// What those are uploaded from.
    cropped: ([usize; 2], Vec<f32>),
}

/// Queues the filling of `table`. `psf` is the response's, and must be the same throughout a job.
pub fn fill(
    queue: &Queue,
    response: &Response,
    psf: &Arc<Psf>,
    grid: &Grid,
    table: &mut DeviceMemory,
    QueueMemory { scratch, psf: known, launcher }: &mut QueueMemory,
) -> Result<Address> {
    let address = known.weights.get(psf, |memory| {
        known.cropped = psf.cropped();
        // SAFETY: a job has one PSF, so they stay until the next job, and a job ends with a wait.
        unsafe { memory.queue_upload(queue, &known.cropped.1) }
    })?;
    let weights = Weights { address, size: known.cropped.0 };
    let row_bytes = |height: usize| grid.period[0] * height * COMPLEX_BYTES;
    let (weights, rows, grid) = match response.band {
        PassBand::Deconvolve { balance, .. } => {
            let reach = inverse::reach(psf, balance, grid.step);
            let spare_bytes = row_bytes(2 * reach[1] + 1);
            let (taps, spare) = invert(
                queue,
                weights,
                balance,
                reach,
                grid.step,
                (scratch, launcher),
                spare_bytes,
            )?;
            (taps, spare, Grid { step: [1, 1], ..*grid })
        }
        _ => (weights, scratch.reserve(queue, row_bytes(weights.size[1]))?, *grid),
    };
    let is_complex = !response.band.is_real();
    let table =
        table.reserve(queue, (grid.entries() * size_of::<f32>()) << usize::from(is_complex))?;
    let [across, down] = forward_steps(weights, &grid, rows, table, is_complex);
    let [scale, offset] =
        [response.gain_range(), response.stop_gain].map(|gain| (gain * grid.scale) as f32);
    for params in [across, LinesParams { scale, offset, ..down }] {
        // SAFETY: the table and the rows were just reserved for the grid.
        unsafe { transform(queue, launcher, &params) }?;
    }
    Ok(table)
}

/// The two transforms that take `weights` to the grid's entries at `spectrum`, column by column. Between them, `rows`
/// holds a period across for each row of weights.
fn forward_steps(
    weights: Weights,
    grid: &Grid,
    rows: Address,
    spectrum: Address,
    is_complex: bool,
) -> [LinesParams; 2] {
    let ([width, height], [period_x, period_y]) = (weights.size, grid.period);
    [
        lines(
            (weights.address, centred(width, [1, width], false)),
            (rows, segment(0, period_x, [height, 1], true)),
            height,
            grid,
            0,
        ),
        lines(
            (rows, centred(height, [1, height], true)),
            (spectrum, segment(0, period_y, [1, period_y], is_complex)),
            grid.columns,
            grid,
            1,
        ),
    ]
}

/// The steps of [`inverse::taps`]. Leaves the taps in `scratch`, and also returns where that has `spare_bytes` free.
fn invert(
    queue: &Queue,
    psf: Weights,
    balance: f64,
    reach: [usize; 2],
    step: [usize; 2],
    (scratch, launcher): (&mut DeviceMemory, &mut Launcher),
    spare_bytes: usize,
) -> Result<(Weights, Address)> {
    let grid = inverse::grid(reach, step);
    let (size @ [width, height], [period_x, period_y]) =
        (reach.map(|reach| 2 * reach + 1), grid.period);
    let tap_bytes = ((width + 1) * height * size_of::<f32>()).next_multiple_of(256);
    let spectrum_bytes = grid.entries() * COMPLEX_BYTES;
    let row_bytes = period_x * height.max(psf.size[1]) * COMPLEX_BYTES;
    let taps = scratch.reserve(queue, tap_bytes + spare_bytes.max(spectrum_bytes + row_bytes))?;
    let spectrum = taps + tap_bytes as Address;
    let rows = spectrum + spectrum_bytes as Address;

    let wiener = WienerParams {
        spectrum: spectrum.into(),
        period_x: period_x as u32,
        period_y: period_y as u32,
        bin_x: grid.bin(0) as f32,
        bin_y: grid.bin(1) as f32,
        balance: balance as f32,
        doubt: DOUBT as f32,
    };
    let down = lines(
        (spectrum, segment(0, period_y, [1, period_y], true)),
        (rows, centred(height, [1, height], true)),
        period_x,
        &grid,
        1,
    );
    let across = lines(
        (rows, segment(0, period_x, [height, 1], true)),
        (taps, centred(width, [1, width], false)),
        height,
        &grid,
        0,
    );
    let fade = FadeParams {
        taps: taps.into(),
        sums: (taps + (width * height * size_of::<f32>()) as Address).into(),
        reach_x: reach[0] as i32,
        reach_y: reach[1] as i32,
    };
    // SAFETY: all three were just reserved for these segments, and the grid has a tile's lengths.
    unsafe {
        for params in forward_steps(psf, &grid, rows, spectrum, true) {
            transform(queue, launcher, &LinesParams { averages_nyquist: 0, ..params })?;
        }
        queue.launch_threads(kernels::invert_psf(), [period_y, period_x, 1], &wiener)?;
        for params in [down, LinesParams { scale: grid.scale as f32, ..across }] {
            transform(queue, launcher, &LinesParams { is_inverse: 1, step: 1, ..params })?;
        }
        queue.launch(kernels::sum_faded_rows(), [height, 1, 1], &fade)?;
        queue.launch(kernels::fade_taps(), [height, 1, 1], &fade)?;
    }
    Ok((Weights { address: taps, size }, spectrum))
}
