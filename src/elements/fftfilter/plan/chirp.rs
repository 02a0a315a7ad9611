//! Tables for kernels/fftfilter/chirp.cu, which makes a cosine transform of any length from FFTs.
//!
//! Bluestein's method: since `2nk = n² + k² - (k - n)²`, a transform of any length is a convolution
//! with the chirp `exp(i π n² / 2N)`, between two multiplications by its conjugate. The convolution can
//! be done by FFTs of whichever length is handy.

use std::f64::consts::PI;

use rustfft::FftDirection;
use rustfft::num_complex::Complex64;

use crate::kernels::fftfilter::CHIRP_LENGTHS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chirp {
    pub length: usize,
    pub fft_length: usize,
    /// A line goes through in sections of half the FFT's length.
    pub sections: usize,
}

impl Chirp {
    pub fn new(length: usize) -> Self {
        let option = |fft_length: &usize| Self {
            length,
            fft_length: *fft_length,
            sections: length.div_ceil(fft_length / 2),
        };
        let cheapest = CHIRP_LENGTHS.iter().map(option).min_by_key(Self::points);
        cheapest.expect("the menu of lengths is not empty")
    }

    /// The points that go through an FFT for one line.
    pub fn points(&self) -> usize {
        2 * self.sections * self.sections * self.fft_length
    }

    /// The kernel's `plain`, `shifted` and `spectra`, one after another.
    pub fn tables(&self) -> Vec<[f32; 2]> {
        let length = self.length as isize;
        let turn = |steps: isize| {
            Complex64::cis(-PI * (steps % (4 * length)) as f64 / (2 * length) as f64)
        };
        let mut tables: Vec<_> = (0..length).map(|n| turn(n * n)).collect();
        tables.extend((0..length).map(|n| turn(n * n + n)));

        let fft = fft_plans::double(self.fft_length, FftDirection::Forward);
        let sections = self.sections as isize;
        for distance in 1 - sections..sections {
            let start = tables.len();
            tables.extend((0..self.fft_length).map(|k| {
                let n =
                    distance * self.fft_length as isize / 2 + super::signed_bin(k, self.fft_length);
                turn(n * n).conj() / self.fft_length as f64
            }));
            fft.process(&mut tables[start..]);
        }
        tables.iter().map(|z| [z.re as f32, z.im as f32]).collect()
    }
}
