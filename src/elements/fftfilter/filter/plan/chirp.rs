//! Tables for kernels/fftfilter/chirp.cu, which makes a cosine transform of any length from FFTs.
//!
//! Bluestein's method: since `2nk = n² + k² - (k - n)²`, a transform of any length is a convolution
//! with the chirp `exp(i π n² / 2N)`, between two multiplications by its conjugate. The convolution can
//! be done by FFTs of whichever length is handy. An FFT has room for a section of the samples and a section of the
//! frequencies together, so where few frequencies are wanted, the samples' sections are longer and fewer.

use std::f64::consts::PI;
use std::ops::Range;

use rustfft::FftDirection;
use rustfft::num_complex::Complex64;

use super::slices::Remainder;
use crate::kernels::fftfilter::{CHIRP_LENGTHS, Sections};

/// The transforms of a whole picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chirps {
    pub across: Chirp,
    pub down: Chirp,
    /// The weight with which the input is added to the result.
    pub own: f32,
}

impl Chirps {
    pub fn new([width, height]: [usize; 2], remainder: Remainder) -> Self {
        let (own, columns) = remainder.in_one_run(width);
        Self { across: Chirp::new(width, columns), down: Chirp::new(height, 0..height), own }
    }

    /// Those of the spectrum that are filtered.
    pub fn columns(&self) -> Range<usize> {
        self.across.frequencies.first as usize..self.across.frequencies.end as usize
    }
}

/// The transform of one axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chirp {
    pub fft_length: usize,
    pub samples: Sections,
    pub frequencies: Sections,
}

fn sections(points: Range<usize>, count: usize) -> Sections {
    let length = points.len().div_ceil(count);
    let [first, end, length, count] =
        [points.start, points.end, length, points.len().div_ceil(length)]
            .map(|number| number as i32);
    Sections { first, end, length, count }
}

impl Chirp {
    fn new(length: usize, frequencies: Range<usize>) -> Self {
        let option = |fft_length: usize, count: usize| {
            let samples = sections(0..length, count);
            let room = fft_length + 1 - samples.length as usize;
            let frequencies = sections(frequencies.clone(), frequencies.len().div_ceil(room));
            Self { fft_length, samples, frequencies }
        };
        let options = CHIRP_LENGTHS.iter().flat_map(|&fft_length| {
            let counts = length.div_ceil(fft_length)..=length.div_ceil(fft_length / 2);
            counts.map(move |count| option(fft_length, count))
        });
        options.min_by_key(Self::points).expect("the menu of lengths is not empty")
    }

    pub fn length(&self) -> usize {
        self.samples.end as usize
    }

    /// The sections that are given and those that are wanted: on the way to the frequencies, and on the way back.
    pub fn ways(&self) -> [[Sections; 2]; 2] {
        [[self.samples, self.frequencies], [self.frequencies, self.samples]]
    }

    /// The points that go through an FFT for one line, both ways.
    pub fn points(&self) -> usize {
        let transforms = self.ways().map(|[given, wanted]| match given.count {
            1 => 1 + wanted.count,
            count => (count + 1) * wanted.count,
        });
        (transforms[0] + transforms[1]) as usize * self.fft_length
    }

    /// The points in the `spectra` of each way.
    pub fn spectra_points(&self) -> usize {
        (self.samples.count * self.frequencies.count) as usize * self.fft_length
    }

    /// The kernel's `plain` and `shifted`, and then the `spectra` of each way.
    pub fn tables(&self) -> Vec<[f32; 2]> {
        let (length, fft_length) = (self.length() as isize, self.fft_length as isize);
        let turn = |steps: isize| {
            Complex64::cis(-PI * (steps % (4 * length)) as f64 / (2 * length) as f64)
        };
        let mut tables: Vec<_> = (0..length).map(|n| turn(n * n)).collect();
        tables.extend((0..length).map(|n| turn(n * n + n)));

        let starts = |all: Sections| (all.first..all.end).step_by(all.length as usize);
        for [given, wanted] in self.ways() {
            for distance in starts(wanted).flat_map(|to| starts(given).map(move |from| to - from)) {
                tables.extend((0..fft_length).map(|k| {
                    let n = distance as isize
                        + if k < wanted.length as isize { k } else { k - fft_length };
                    turn(n * n).conj() / fft_length as f64
                }));
            }
        }
        let fft = fft_plans::double(self.fft_length, FftDirection::Forward);
        fft.process(&mut tables[2 * self.length()..]);
        tables.iter().map(|z| [z.re as f32, z.im as f32]).collect()
    }
}
