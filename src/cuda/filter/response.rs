//! A response's table on the device.

use cust::DeviceCopy;

use super::params;
use crate::cuda::memory::Cached;
use crate::cuda::module::Kernel;
use crate::cuda::queue::Shape as LaunchShape;
use crate::cuda::{Address, Queue, Result};
use crate::filter::table::{Grid, Table};
use crate::filter::{Band, MAX_NOTCHES, Response, Shape};

pub const FILL_RESPONSE: Kernel = Kernel::new("response", c"fill_response");

/// As in kernels/response.cu.
#[repr(C)]
#[derive(Clone, Copy, DeviceCopy)]
struct Params {
    table: Address,
    period: [u32; 2],
    bin: [f32; 2],
    stop_gain: f32,
    gain_range: f32,
    butterworth_order: u32,
    remove_below: f32,
    keep_below: f32,
    is_inverted: u32,
    notch_count: u32,
    notches: [[f32; 3]; MAX_NOTCHES],
}

impl Params {
    /// `None` for the responses that come from pictures, whose tables the CPU makes.
    fn new(response: &Response, grid: &Grid) -> Option<Self> {
        let (shape, edges, is_inverted, notches) = match &response.band {
            Band::Radial { shape, remove_below, keep_below, is_inverted } => {
                (shape, [*remove_below, *keep_below], *is_inverted, &[][..])
            }
            Band::Notches { shape, notches } => (shape, [None; 2], false, &notches[..]),
            _ => return None,
        };
        let inverse_square = |cutoff: f64| cutoff.powi(-2) as f32;
        let [remove_below, keep_below] = edges.map(|cutoff| cutoff.map_or(0.0, inverse_square));
        let mut packed = [[0.0; 3]; MAX_NOTCHES];
        for (index, notch) in notches.iter().enumerate() {
            packed[index] = [notch.fx as f32, notch.fy as f32, inverse_square(notch.width)];
        }
        Some(Self {
            table: 0,
            period: grid.period.map(|period| period as u32),
            bin: [0, 1].map(|axis| grid.bin(axis) as f32),
            stop_gain: (response.stop_gain * grid.scale) as f32,
            gain_range: (response.gain_range() * grid.scale) as f32,
            butterworth_order: match shape {
                Shape::Gaussian => 0,
                Shape::Butterworth { order } => *order,
            },
            remove_below,
            keep_below,
            is_inverted: is_inverted.into(),
            notch_count: notches.len() as u32,
            notches: packed,
        })
    }
}

#[derive(Default)]
pub struct ResponseTable(Cached<(Response, Grid)>);

impl ResponseTable {
    pub fn get(
        &mut self,
        queue: &Queue,
        response: &Response,
        grid: &Grid,
    ) -> Result<params::Table> {
        let values = self.0.get(&(response.clone(), *grid), |memory| {
            let Some(params) = Params::new(response, grid) else {
                return memory.upload(queue, &Table::new(response, grid).values);
            };
            let table = memory.reserve(queue, grid.entries() * size_of::<f32>())?;
            let shape = LaunchShape::covering(
                [grid.period[1], grid.columns, 1],
                [grid.period[1].min(256), 1, 1],
            );
            // SAFETY: the table has an entry for each row of each of the launch's columns.
            unsafe { queue.launch(FILL_RESPONSE, shape, &Params { table, ..params }) }?;
            Ok(table)
        })?;
        Ok(params::Table {
            values,
            height: grid.period[1] as u32,
            is_complex: (!response.band.is_real()).into(),
        })
    }
}
