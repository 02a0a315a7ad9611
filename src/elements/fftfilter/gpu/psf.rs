//! Launches kernels/fftfilter/psf.cu and psf_fft.cu, which make a response's table from its PSF.

use std::sync::Arc;

use super::COMPLEX_BYTES;
use crate::cuda::{Address, Cached, DeviceMemory, Queue, Result};
use crate::elements::fftfilter::plan::table::Grid;
use crate::elements::fftfilter::plan::{Band, Psf, Response, inverse};
use crate::kernels::fftfilter::{
    self as kernels, FadeParams, LinesParams, TILE_LENGTHS, WienerParams, Window,
};

/// Real weights on the device, row by row. Both sides are odd, and the centre is in the middle.
#[derive(Clone, Copy)]
struct Taps {
    address: Address,
    size: [usize; 2],
}

/// Points that lie `strides` apart along a line and from line to line.
fn window(first: isize, count: usize, strides: [usize; 2], is_complex: bool) -> Window {
    let [point_stride, line_stride] =
        strides.map(|stride| (stride << usize::from(is_complex)) as u32);
    Window {
        first: first as i32,
        count: count as u32,
        point_stride,
        line_stride,
        is_complex: is_complex.into(),
    }
}

fn centred(count: usize, strides: [usize; 2], is_complex: bool) -> Window {
    window(-(count as isize / 2), count, strides, is_complex)
}

/// A plain forward transform of `lines` lines, along one axis of `grid`.
fn lines(
    (input, given): (Address, Window),
    (output, wanted): (Address, Window),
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

/// # Safety
///
/// Both windows must lie in memory that outlives the queued work, for each line. Unless the lines have a tile's length
/// and a step of 1, the whole of each must be wanted.
unsafe fn transform(queue: &Queue, params: &LinesParams) -> Result<()> {
    let [period, lines] = [params.period, params.lines].map(|count| count as usize);
    let has_fft =
        TILE_LENGTHS.contains(&period) && params.step == 1 && params.given.count <= params.period;
    // SAFETY: the kernels touch only those windows.
    unsafe {
        if has_fft {
            let kernel = kernels::transform_lines(period);
            queue.launch(kernel, [lines.div_ceil(kernel.block[1]), 1, 1], params)
        } else {
            queue.launch_threads(kernels::sum_lines(), [period, lines, 1], params)
        }
    }
}

/// The memory that the steps pass their results through. A frame's passes share it.
#[derive(Default)]
pub struct PsfTables {
    psf: Cached<Arc<Psf>>,
    /// What that is uploaded from.
    cropped: ([usize; 2], Vec<f32>),
    /// Transformed across, but not yet down.
    rows: DeviceMemory,
    inverse_spectrum: DeviceMemory,
    inverse_taps: DeviceMemory,
}

impl PsfTables {
    /// Queues the filling of `table`. `psf` is the response's.
    pub fn fill(
        &mut self,
        queue: &Queue,
        response: &Response,
        psf: &Arc<Psf>,
        grid: &Grid,
        table: &mut DeviceMemory,
    ) -> Result<Address> {
        let address = self.psf.get(psf, |memory| {
            self.cropped = psf.cropped();
            // SAFETY: a job has one PSF, so they stay until the next job, and a job ends with a wait.
            unsafe { memory.queue_upload(queue, &self.cropped.1) }
        })?;
        let taps = Taps { address, size: self.cropped.0 };
        let (taps, grid) = match response.band {
            Band::Deconvolve { balance, .. } => {
                let reach = inverse::reach(psf, grid.step);
                (
                    self.invert(queue, taps, balance, reach, grid.step)?,
                    Grid { step: [1, 1], ..*grid },
                )
            }
            _ => (taps, *grid),
        };
        let is_complex = !response.band.is_real();
        let table =
            table.reserve(queue, (grid.entries() * size_of::<f32>()) << usize::from(is_complex))?;
        let [across, down] = self.forward_steps(queue, taps, &grid, table, is_complex)?;
        let [scale, offset] =
            [response.gain_range(), response.stop_gain].map(|gain| (gain * grid.scale) as f32);
        for params in [across, LinesParams { scale, offset, ..down }] {
            // SAFETY: the table was just reserved for the grid, and `forward_steps` reserved the rest.
            unsafe { transform(queue, &params) }?;
        }
        Ok(table)
    }

    /// The two transforms that take `taps` to the grid's entries at `spectrum`, column by column.
    fn forward_steps(
        &mut self,
        queue: &Queue,
        taps: Taps,
        grid: &Grid,
        spectrum: Address,
        is_complex: bool,
    ) -> Result<[LinesParams; 2]> {
        let ([width, height], [period_x, period_y]) = (taps.size, grid.period);
        let rows = self.rows.reserve(queue, period_x * height * COMPLEX_BYTES)?;
        Ok([
            lines(
                (taps.address, centred(width, [1, width], false)),
                (rows, window(0, period_x, [height, 1], true)),
                height,
                grid,
                0,
            ),
            lines(
                (rows, centred(height, [1, height], true)),
                (spectrum, window(0, period_y, [1, period_y], is_complex)),
                grid.columns,
                grid,
                1,
            ),
        ])
    }

    /// The steps of [`inverse::taps`].
    fn invert(
        &mut self,
        queue: &Queue,
        psf: Taps,
        balance: f64,
        reach: [usize; 2],
        step: [usize; 2],
    ) -> Result<Taps> {
        let grid = inverse::grid(reach, step);
        let (size @ [width, height], [period_x, period_y]) =
            (reach.map(|reach| 2 * reach + 1), grid.period);
        let spectrum = self.inverse_spectrum.reserve(queue, grid.entries() * COMPLEX_BYTES)?;
        let taps = self.inverse_taps.reserve(queue, (width + 1) * height * size_of::<f32>())?;
        let rows = self.rows.reserve(queue, period_x * height.max(psf.size[1]) * COMPLEX_BYTES)?;

        let forward = self.forward_steps(queue, psf, &grid, spectrum, true)?;
        let wiener = WienerParams {
            spectrum: spectrum.into(),
            period_x: period_x as u32,
            period_y: period_y as u32,
            bin_x: grid.bin(0) as f32,
            bin_y: grid.bin(1) as f32,
            balance: balance as f32,
            doubt: inverse::DOUBT as f32,
        };
        let down = lines(
            (spectrum, window(0, period_y, [1, period_y], true)),
            (rows, centred(height, [1, height], true)),
            period_x,
            &grid,
            1,
        );
        let across = lines(
            (rows, window(0, period_x, [height, 1], true)),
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
        // SAFETY: all three were just reserved for these windows, and the grid has a tile's lengths.
        unsafe {
            for params in forward {
                transform(queue, &LinesParams { averages_nyquist: 0, ..params })?;
            }
            queue.launch_threads(kernels::invert_psf(), [period_y, period_x, 1], &wiener)?;
            for params in [down, LinesParams { scale: grid.scale as f32, ..across }] {
                transform(queue, &LinesParams { is_inverse: 1, step: 1, ..params })?;
            }
            queue.launch(kernels::sum_faded_rows(), [height, 1, 1], &fade)?;
            queue.launch(kernels::fade_taps(), [height, 1, 1], &fade)?;
        }
        Ok(Taps { address: taps, size })
    }
}
