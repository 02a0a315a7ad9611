//! A response sampled at a transform's frequencies, column by column.

use rayon::prelude::*;
use rustfft::num_complex::{Complex32, Complex64};

use super::grid::{Grid, psf_columns};
use super::{PassBand, Response, inverse};
use crate::numeric::signed_bin;
use crate::workers;

/// One float for each entry, or two where the response is complex.
pub struct Table {
    pub values: Vec<f32>,
    pub height: usize,
    pub is_complex: bool,
}

impl Table {
    pub fn new(response: &Response, grid: &Grid) -> Self {
        let band = &response.band;
        workers::COMPUTE.run(|| match band {
            PassBand::Convolve(psf) => Self::from_columns(response, grid, psf_columns(psf, *grid)),
            PassBand::Deconvolve { psf, balance } => {
                let taps = inverse::taps(psf, *balance, grid.step);
                let columns = psf_columns(&taps, Grid { step: [1, 1], ..*grid });
                Self::from_columns(response, grid, columns)
            }
            _ => Self::from_columns(response, grid, |kx| {
                let fx = kx as f64 * grid.bin(0);
                let band = band.near_column(fx);
                grid.bins(1).map(|ky| band.at(fx, ky as f64 * grid.bin(1))).collect()
            }),
        })
    }

    /// `band_column` gives the pass band at one horizontal bin, over `grid.bins(1)`.
    fn from_columns(
        response: &Response,
        grid: &Grid,
        band_column: impl Fn(isize) -> Vec<Complex64> + Sync,
    ) -> Self {
        let is_complex = !response.band.is_real();
        let parts = if is_complex { 2 } else { 1 };
        let [period, height] = grid.period;
        let mut values = vec![0.0; grid.entries() * parts];
        let columns = values.par_chunks_mut(height * parts).enumerate();
        columns.for_each(|(x, entries)| {
            // A Nyquist bin stands for both signs. Their mean keeps the impulse response real.
            let kx = signed_bin(x, period);
            let mut band = band_column(kx);
            if 2 * x == period {
                band.iter_mut().zip(band_column(-kx)).for_each(|(a, b)| *a = (*a + b) / 2.0);
            }
            if height % 2 == 0 {
                band[height] = (band[0] + band[height]) / 2.0;
            }
            for (y, entry) in entries.chunks_mut(parts).enumerate() {
                let index = (height / 2).wrapping_add_signed(signed_bin(y, height));
                let gain = response.with_gains(band[index]) * grid.scale;
                entry.copy_from_slice(&[gain.re as f32, gain.im as f32][..parts]);
            }
        });
        Self { values, height, is_complex }
    }

    pub fn entries(&self, x: usize) -> impl Iterator<Item = Complex32> {
        let entries = self.column(x).chunks_exact(1 + usize::from(self.is_complex));
        entries.map(|parts| Complex32::new(parts[0], parts.get(1).copied().unwrap_or(0.0)))
    }

    pub fn column(&self, x: usize) -> &[f32] {
        let length = if self.is_complex { 2 * self.height } else { self.height };
        &self.values[x * length..][..length]
    }
}
