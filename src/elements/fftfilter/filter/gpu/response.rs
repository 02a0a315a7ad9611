//! A response's table on the device.

use std::ops::Range;

use super::plan::{Grid, PassBand, Portion, Response, Slope, Table};
use super::psf;
use crate::cuda::{Cached, DeviceMemory, Queue, Result};
use crate::kernels::fftfilter::{
    self as kernels, Columns, MAX_NOTCHES, MOST_RUNS, NotchTerm, ResponseParams,
};

impl ResponseParams {
    /// `None` for the responses that come from pictures.
    fn new(response: &Response, grid: &Grid, columns: &[Range<usize>]) -> Option<Self> {
        let (shape, edges, is_inverted, notches) = match &response.band {
            PassBand::Radial { shape, remove_below, keep_below, is_inverted } => {
                (shape, [*remove_below, *keep_below], *is_inverted, &[][..])
            }
            PassBand::Notches { shape, notches } => (shape, [None; 2], false, &notches[..]),
            _ => return None,
        };
        let inverse_square = |cutoff: f64| cutoff.powi(-2) as f32;
        let [remove_below, keep_below] = edges.map(|cutoff| cutoff.map_or(0.0, inverse_square));
        let mut packed = [NotchTerm { x: 0.0, y: 0.0, inverse_width_squared: 0.0 }; MAX_NOTCHES];
        for (index, notch) in notches.iter().enumerate() {
            packed[index] = NotchTerm {
                x: notch.fx as f32,
                y: notch.fy as f32,
                inverse_width_squared: inverse_square(notch.width),
            };
        }
        let mut runs = [Columns { first: 0, count: 0 }; MOST_RUNS];
        for (index, run) in columns.iter().enumerate() {
            runs[index] = Columns { first: run.start as u32, count: run.len() as u32 };
        }
        Some(Self {
            table: 0.into(),
            runs,
            period_x: grid.period[0] as i32,
            period_y: grid.period[1] as i32,
            bin_x: grid.bin(0) as f32,
            bin_y: grid.bin(1) as f32,
            stop_gain: (response.stop_gain * grid.scale) as f32,
            gain_range: (response.gain_range() * grid.scale) as f32,
            butterworth_order: match shape {
                Slope::Gaussian => 0,
                Slope::Butterworth { order } => *order,
            },
            remove_below,
            keep_below,
            is_inverted: is_inverted.into(),
            notch_count: notches.len() as u32,
            notches: packed,
        })
    }
}

/// What the passes on one queue use in turn.
#[derive(Default)]
pub struct QueueMemory {
    pub scratch: DeviceMemory,
    psf: psf::DevicePsf,
}

#[derive(Default)]
pub struct ResponseTable(Cached<(Response, Grid, Portion)>);

impl ResponseTable {
    pub fn get(
        &mut self,
        queue: &Queue,
        response: &Response,
        grid: &Grid,
        portion: &Portion,
        QueueMemory { scratch, psf: on_device }: &mut QueueMemory,
    ) -> Result<kernels::Table> {
        let values = self.0.get(&(response.clone(), *grid, portion.clone()), |memory| {
            let response = &response.without(portion.own);
            if let PassBand::Convolve(psf) | PassBand::Deconvolve { psf, .. } = &response.band
                && psf::is_accurate(response)
            {
                return on_device.fill(queue, response, psf, grid, [memory, scratch]);
            }
            let Some(params) = ResponseParams::new(response, grid, &portion.columns) else {
                return memory.upload(queue, &Table::new(response, grid).values);
            };
            let table = memory.reserve(queue, grid.entries() * size_of::<f32>())?;
            let (params, threads) = (
                ResponseParams { table: table.into(), ..params },
                [grid.period[1], portion.columns.iter().map(Range::len).sum(), 1],
            );
            // SAFETY: the table has an entry for each row of each of the portion's columns.
            unsafe { queue.launch_threads(kernels::fill_response(), threads, &params) }?;
            Ok(table)
        })?;
        Ok(kernels::Table {
            values: values.into(),
            height: grid.period[1] as u32,
            is_complex: (!response.band.is_real()).into(),
        })
    }
}
