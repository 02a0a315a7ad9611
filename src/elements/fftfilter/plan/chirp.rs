//! Tables for kernels/fftfilter/chirp.cu, which makes a cosine transform of any length from FFTs.
//!
//! Bluestein's method: since `2nk = n² + k² - (k - n)²`, a transform of any length is a convolution
//! with the chirp `exp(i π n² / 2N)`, between two multiplications by its conjugate. The convolution can
//! be done by FFTs of whichever length is handy.

use std::f64::consts::PI;
use std::ops::Range;

use rustfft::FftDirection;
use rustfft::num_complex::Complex64;

use super::slices::Remainder;
use crate::kernels::fftfilter::CHIRP_LENGTHS;

/// The transforms of a whole picture.
#[derive(Clone, Debug, PartialEq)]
pub struct Chirps {
    pub across: Chirp,
    pub down: Chirp,
    /// Those of the spectrum that are filtered.
    pub columns: Range<usize>,
    /// The weight with which the input is added to the result.
    pub own: f64,
}

impl Chirps {
    pub fn new([width, height]: [usize; 2], remainder: Remainder) -> Self {
        let (own, columns) = remainder.in_one_run(width);
        let (across, down) = (Chirp::new(width, &columns), Chirp::new(height, &(0..height)));
        Self { across, down, columns, own }
    }

    /// In the units of `Tiling::cost`.
    pub fn cost(&self) -> f64 {
        let Self { across, down, columns, .. } = self;
        let rows = down.length * across.points(columns);
        // A column goes there once, and back twice.
        let columns = columns.len() * down.points(&(0..down.length)) * 3 / 2;
        15.0 + 3.0 * (rows + columns) as f64 / 1e6
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chirp {
    pub length: usize,
    pub fft_length: usize,
    /// A line goes through in sections of half the FFT's length.
    pub sections: usize,
}

impl Chirp {
    fn new(length: usize, frequencies: &Range<usize>) -> Self {
        let option = |fft_length: &usize| Self {
            length,
            fft_length: *fft_length,
            sections: length.div_ceil(fft_length / 2),
        };
        let cheapest =
            CHIRP_LENGTHS.iter().map(option).min_by_key(|chirp| chirp.points(frequencies));
        cheapest.expect("the menu of lengths is not empty")
    }

    /// How many sections these points lie in.
    pub fn sections_of(&self, points: &Range<usize>) -> usize {
        let section = self.fft_length / 2;
        points.end.div_ceil(section) - points.start / section
    }

    /// The points that go through an FFT for one line, to these frequencies and back. The shortest FFT counts double,
    /// since it fills only half a warp.
    fn points(&self, frequencies: &Range<usize>) -> usize {
        let (all, some) = (self.sections, self.sections_of(frequencies));
        (some * (all + 1) + all * (some + 1)) * self.fft_length.max(512)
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
