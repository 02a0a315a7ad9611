//! A response sampled at a transform's frequencies, column by column.

use rayon::prelude::*;
use rustfft::FftDirection;
use rustfft::num_complex::Complex64;

use super::{Band, Psf, Response, inverse, signed_bin, wrapped_bin};
use crate::workers;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    /// The transform's size.
    pub period: [usize; 2],
    /// How many of its columns are wanted.
    pub columns: usize,
    /// Luma pixels for each sample.
    pub step: [usize; 2],
    /// A factor on every entry.
    pub scale: f64,
}

impl Grid {
    /// Takes on the inverse transform's division by its size.
    pub fn for_filtering(period: [usize; 2], columns: usize, step: [usize; 2]) -> Self {
        Self { period, columns, step, scale: 1.0 / (period[0] * period[1]) as f64 }
    }

    pub fn entries(&self) -> usize {
        self.columns * self.period[1]
    }

    /// Cycles per luma pixel from one bin to the next.
    pub fn bin(&self, axis: usize) -> f64 {
        1.0 / (self.period[axis] * self.step[axis]) as f64
    }

    /// From minus to plus the Nyquist frequency, both included.
    pub(super) fn bins(&self, axis: usize) -> impl Iterator<Item = isize> + use<> {
        let half = (self.period[axis] / 2) as isize;
        -half..=half
    }
}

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
            Band::Convolve(psf) => Self::from_columns(response, grid, psf_columns(psf, grid)),
            Band::Deconvolve { psf, balance } => {
                let taps = inverse::taps(psf, *balance, grid.step);
                Self::from_columns(
                    response,
                    grid,
                    psf_columns(&taps, &Grid { step: [1, 1], ..*grid }),
                )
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

    pub fn column(&self, x: usize) -> &[f32] {
        let length = if self.is_complex { 2 * self.height } else { self.height };
        &self.values[x * length..][..length]
    }
}

/// The PSF's transform, by FFT at luma resolution: its rows at once, and each column on demand.
pub(super) fn psf_columns(
    psf: &Psf,
    grid: &Grid,
) -> impl Fn(isize) -> Vec<Complex64> + Sync + use<> {
    let grid = *grid;
    let [width, height] = [0, 1].map(|axis| grid.period[axis] * grid.step[axis]);
    let radius = psf.radii[1] as isize;
    let mut rows = vec![Complex64::ZERO; (2 * radius as usize + 1) * width];
    for ([left, y], run) in psf.runs() {
        let row = &mut rows[(y + radius) as usize * width..];
        (left..).zip(run).for_each(|(x, weight)| row[wrapped_bin(x, width)] += weight);
    }
    let [across, fft] =
        [width, height].map(|length| fft_plans::double(length, FftDirection::Forward));
    rows.par_chunks_mut(width).for_each(|row| across.process(row));

    move |kx| {
        let mut column = vec![Complex64::ZERO; height];
        for (y, row) in (-radius..).zip(rows.chunks(width)) {
            column[wrapped_bin(y, height)] += row[wrapped_bin(kx, width)];
        }
        fft.process(&mut column);
        grid.bins(1).map(|ky| column[wrapped_bin(ky, height)]).collect()
    }
}
