//! The frequencies at which a transform samples a response.

use rayon::prelude::*;
use rustfft::FftDirection;
use rustfft::num_complex::Complex64;

use super::Psf;
use crate::numeric::wrapped_bin;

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
    pub fn bins(&self, axis: usize) -> impl Iterator<Item = isize> + use<> {
        let half = (self.period[axis] / 2) as isize;
        -half..=half
    }
}

/// The PSF's transform, by FFT at luma resolution: its rows at once, and each column on demand.
pub fn psf_columns(psf: &Psf, grid: Grid) -> impl Fn(isize) -> Vec<Complex64> + Sync + use<> {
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
