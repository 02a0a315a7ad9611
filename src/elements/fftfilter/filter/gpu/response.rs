//! A response's gains on the device, in the order and the precision that a kernel wants.

use super::layout::Order;
use super::memory::QueueMemory;
use super::plan::{Grid, Kind, PassBand, Precision, Response, Slope, Table, Tiling};
use super::psf;
use super::tiles::Work;
use crate::cuda::{Address, Cached, DeviceMemory, Queue, Result};
use crate::kernels::Plain;
use crate::kernels::fftfilter::{self as kernels, MAX_NOTCHES, NotchTerm, ResponseParams};

impl ResponseParams {
    /// `None` for the responses that come from pictures.
    fn new(response: &Response, grid: &Grid) -> Option<Self> {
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
        Some(Self {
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
            ..Self::zeroed()
        })
    }
}

#[derive(Default)]
pub struct Gains {
    arranged: Cached<(Response, Grid, Option<Tiling>)>,
    /// A PSF's transform, on its way there.
    of_psf: DeviceMemory,
}

/// How `fill_response` is to lay the gains out.
struct Arrangement {
    order: Order,
    precision: Precision,
    terms: Option<usize>,
}

impl Gains {
    /// Less the remainder's constant.
    pub fn of_tiling(
        &mut self,
        queue: &Queue,
        work: &Work,
        order: Order,
        shared: &mut QueueMemory,
    ) -> Result<Address> {
        let Work { tiling, response, grid, .. } = *work;
        let response = response.without(tiling.remainder().1.into());
        // These kernels divide by the transform's size themselves.
        let grid = if matches!(tiling.kind, Kind::Tensor | Kind::Whole(..)) {
            Grid { scale: 1.0, ..grid }
        } else {
            grid
        };
        let terms = matches!(tiling.kind, Kind::Whole(..)).then(|| response.band.terms());
        self.get(
            queue,
            (response, grid, Some(*tiling)),
            Arrangement { order, precision: tiling.precision(), terms },
            shared,
        )
    }

    pub fn as_table(
        &mut self,
        queue: &Queue,
        response: &Response,
        grid: &Grid,
        shared: &mut QueueMemory,
    ) -> Result<kernels::Table> {
        let order = Order::plain([grid.columns, grid.period[1]]);
        let arrangement = Arrangement { order, precision: Precision::Single, terms: None };
        Ok(table(
            self.get(queue, (response.clone(), *grid, None), arrangement, shared)?,
            response,
            grid,
        ))
    }

    fn get(
        &mut self,
        queue: &Queue,
        key: (Response, Grid, Option<Tiling>),
        Arrangement { order, precision, terms }: Arrangement,
        shared: &mut QueueMemory,
    ) -> Result<Address> {
        let (response, grid, _) = &key;
        self.arranged.get(&key, |memory| {
            let (mut uploaded, is_plain) = (DeviceMemory::default(), order.bins == [None; 2]);
            let mut make_table =
                |for_psf: &mut DeviceMemory, for_upload: Option<&mut DeviceMemory>| match &response
                    .band
                {
                    PassBand::Convolve(psf) | PassBand::Deconvolve { psf, .. }
                        if psf::is_accurate(response) =>
                    {
                        psf::fill(queue, response, psf, grid, for_psf, shared)
                    }
                    _ => for_upload
                        .unwrap_or(for_psf)
                        .upload(queue, &Table::new(response, grid).values),
                };
            let source = match ResponseParams::new(response, grid) {
                Some(formula) => formula,
                // A table is in that order already.
                None if is_plain => return make_table(memory, None),
                None => {
                    let values = make_table(&mut self.of_psf, Some(&mut uploaded))?;
                    ResponseParams {
                        table: table(values, response, grid),
                        ..ResponseParams::zeroed()
                    }
                }
            };
            let parts = if terms.is_none() && response.band.is_real() { 1 } else { 2 };
            let threads = [order.rows * order.lines, order.strips, terms.unwrap_or(1)];
            let bytes = threads.iter().product::<usize>()
                * parts
                * if precision == Precision::Half { 2 } else { 4 };
            let params = ResponseParams {
                gains: memory.reserve(queue, bytes)?.into(),
                columns: order.bins[0].unwrap_or(Plain::zeroed()),
                rows: order.bins[1].unwrap_or(Plain::zeroed()),
                row_count: order.rows as u32,
                lines: order.lines as u32,
                parts: parts as u32,
                terms: terms.unwrap_or(0) as u32,
                is_half: (precision == Precision::Half).into(),
                period_x: grid.period[0] as i32,
                period_y: grid.period[1] as i32,
                ..source
            };
            // SAFETY: the gains were just reserved, the order's bins lie in the grid, and an uploaded table is
            // freed only after the wait.
            let launched =
                unsafe { queue.launch_threads(kernels::fill_response(), threads, &params) };
            launched
                .and(if uploaded.bytes() > 0 { queue.wait() } else { Ok(()) })
                .map(|()| params.gains.0)
        })
    }
}

fn table(values: Address, response: &Response, grid: &Grid) -> kernels::Table {
    kernels::Table {
        values: values.into(),
        height: grid.period[1] as u32,
        is_complex: (!response.band.is_real()).into(),
    }
}
