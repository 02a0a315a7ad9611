//! Small pictures of floats, which a search works on: parts of a frame, and blurs.

use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use super::filter::cpu::{Transforms, continue_round};
use super::levels::Levels;
use super::plan::Psf;
use crate::numeric::wrapped_bin;

/// Row by row. A blur's sides are odd, and its centre is in the middle.
#[derive(Clone, Debug, PartialEq)]
pub struct Picture {
    pub size: [usize; 2],
    pub values: Vec<f32>,
}

/// A part of a frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    pub corner: [usize; 2],
    pub size: [usize; 2],
}

impl Region {
    /// The square of that side round `centre`, moved and cut to lie in a frame.
    pub fn round(centre: [usize; 2], side: usize, frame: [usize; 2]) -> Self {
        let size = frame.map(|length| length.min(side));
        let corner = [0, 1]
            .map(|axis| centre[axis].saturating_sub(size[axis] / 2).min(frame[axis] - size[axis]));
        Self { corner, size }
    }

    pub fn all_of(size: [usize; 2]) -> Self {
        Self { corner: [0; 2], size }
    }

    pub fn centre(self) -> [usize; 2] {
        [0, 1].map(|axis| self.corner[axis] + self.size[axis] / 2)
    }
}

/// The least length from `least` up that transforms quickly.
pub fn quick_length(least: usize) -> usize {
    let is_quick = |length: &usize| [1, 3, 5, 9].contains(&(length >> length.trailing_zeros()));
    (least.next_multiple_of(2)..).step_by(2).find(is_quick).expect("a power of two is")
}

/// For each new sample, the first old one that it takes from, and their weights. `first` is where new sample 0 lies.
fn tents(first: f32, spacing: f32, new: usize, old: usize) -> Vec<(usize, Vec<f32>)> {
    let reach = spacing.max(1.0);
    let tent = |index: usize| {
        let place = first + index as f32 * spacing;
        let from = ((place - reach + 1.0).max(0.0) as usize).min(old);
        let weight = |at: usize| (1.0 - (at as f32 - place).abs() / reach).max(0.0);
        (from, (from..old.min((place + reach).ceil() as usize)).map(weight).collect())
    };
    (0..new).map(tent).collect()
}

fn resampled<'a, T: Copy + Into<f32> + 'a>(
    row: impl Fn(usize) -> &'a [T] + Sync,
    [across, down]: [Vec<(usize, Vec<f32>)>; 2],
) -> Picture {
    let new_row = |(top, weights): &(usize, Vec<f32>)| -> Vec<f32> {
        let mut line = vec![0.0; row(0).len()];
        for (y, weight) in (*top..).zip(weights) {
            line.iter_mut().zip(row(y)).for_each(|(sum, value)| *sum += weight * (*value).into());
        }
        let sample = |(left, weights): &(usize, Vec<f32>)| {
            line[*left..].iter().zip(weights).map(|(value, weight)| value * weight).sum::<f32>()
        };
        across.iter().map(sample).collect()
    };
    let rows: Vec<_> = down.par_iter().with_min_len(16).map(new_row).collect();
    Picture { size: [across.len(), down.len()], values: rows.concat() }
}

impl Picture {
    pub fn zeros(size: [usize; 2]) -> Self {
        Self { size, values: vec![0.0; size[0] * size[1]] }
    }

    /// A region of the frame, with `shrink` of its samples to one of these.
    pub fn of_region(frame: &Levels, Region { corner, size }: Region, shrink: f32) -> Self {
        let tents = size.map(|length| {
            let mut tents =
                tents((shrink - 1.0) / 2.0, shrink, (length as f32 / shrink) as usize, length);
            for (_, weights) in &mut tents {
                let sum: f32 = weights.iter().sum();
                weights.iter_mut().for_each(|weight| *weight /= sum);
            }
            tents
        });
        resampled(|y| &frame.row(corner[1] + y)[corner[0]..][..size[0]], tents)
    }

    /// A PSF as a group sees it whose samples lie `step` pixels apart.
    pub fn of_psf(psf: &Psf, step: [usize; 2]) -> Self {
        let (size, values) = psf.cropped();
        let radii = [0, 1].map(|axis| psf.radii[axis].div_ceil(step[axis]));
        Self { size, values }.rescaled(step.map(|step| step as f32), radii)
    }

    /// The reverse, with zeros between the samples. They show no frequency that could tell those apart.
    pub fn to_psf(&self, step: [usize; 2]) -> Option<Psf> {
        let [width, height] = [0, 1].map(|axis| (self.size[axis] - 1) * step[axis] + 1);
        let mut weights = vec![0.0; width * height];
        for ([x, y], weight) in self.samples() {
            weights[y * step[1] * width + x * step[0]] = weight.into();
        }
        Psf::from_weights(width, weights)
    }

    pub fn row(&self, y: usize) -> &[f32] {
        &self.values[y * self.size[0]..][..self.size[0]]
    }

    pub fn samples(&self) -> impl Iterator<Item = ([usize; 2], f32)> {
        let width = self.size[0];
        self.values
            .iter()
            .enumerate()
            .map(move |(index, value)| ([index % width, index / width], *value))
    }

    /// A blur's weights that are above zero, with their offsets from its centre.
    pub fn taps(&self) -> impl Iterator<Item = ([isize; 2], f32)> {
        let offset = |place: [usize; 2]| {
            [0, 1].map(|axis| place[axis] as isize - self.size[axis] as isize / 2)
        };
        self.samples()
            .filter(|(_, weight)| *weight > 0.0)
            .map(move |(place, weight)| (offset(place), weight))
    }

    pub fn radius(&self) -> usize {
        self.size[0].max(self.size[1]) / 2
    }

    /// A blur's root mean square distance from its centroid.
    pub fn spread(&self) -> f32 {
        let mean = self.centroid();
        let square = |([x, y], weight): ([isize; 2], f32)| {
            weight * ((x as f32 - mean[0]).powi(2) + (y as f32 - mean[1]).powi(2))
        };
        self.taps().map(square).sum::<f32>().sqrt()
    }

    pub fn centroid(&self) -> [f32; 2] {
        [0, 1].map(|axis| self.taps().map(|(offset, weight)| weight * offset[axis] as f32).sum())
    }

    /// Scaled to sum 1, as a blur is.
    pub fn normalised(mut self) -> Self {
        let sum = self.values.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        self.values.iter_mut().for_each(|weight| *weight /= sum);
        self
    }

    /// A blur with `shrink` of its samples to a new one, and with those radii.
    pub fn rescaled(&self, shrink: [f32; 2], radii: [usize; 2]) -> Self {
        let tents = [0, 1].map(|axis| {
            let first = (self.size[axis] / 2) as f32 - radii[axis] as f32 * shrink[axis];
            tents(first, shrink[axis], 2 * radii[axis] + 1, self.size[axis])
        });
        resampled(|y| self.row(y), tents).normalised()
    }

    /// At the start of a larger picture, whose end leads smoothly back to its start.
    pub fn continued(&self, size: [usize; 2]) -> Self {
        let mut larger = Self::zeros(size);
        for (to, from) in larger.values.chunks_mut(size[0]).zip(self.values.chunks(self.size[0])) {
            to[..from.len()].copy_from_slice(from);
        }
        continue_round(&mut larger.values, size[0], self.size);
        larger
    }

    /// With its centre on the first sample of a picture that repeats.
    pub fn wrapped(&self, size: [usize; 2]) -> Self {
        let mut wrapped = Self::zeros(size);
        for (y, row) in (-(self.size[1] as isize / 2)..).zip(self.values.chunks(self.size[0])) {
            let line = &mut wrapped.values[wrapped_bin(y, size[1]) * size[0]..][..size[0]];
            line[..row.len()].copy_from_slice(row);
            line.rotate_left(row.len() / 2);
        }
        wrapped
    }

    /// The reverse.
    pub fn unwrapped(&self, radius: usize) -> Self {
        let side = 2 * radius + 1;
        let rows =
            (-(radius as isize)..=radius as isize).map(|y| self.row(wrapped_bin(y, self.size[1])));
        let pieces: Vec<_> =
            rows.flat_map(|row| [&row[row.len() - radius..], &row[..=radius]]).collect();
        Self { size: [side; 2], values: pieces.concat() }
    }

    pub fn spectrum(&self, transforms: &Transforms) -> Vec<Complex32> {
        let mut spectrum = vec![Complex32::ZERO; transforms.half_points()];
        transforms.forward_real(&self.values, &mut spectrum);
        spectrum
    }

    pub fn of_spectrum(transforms: &Transforms, mut spectrum: Vec<Complex32>) -> Self {
        let mut picture = Self::zeros(transforms.size);
        transforms.inverse_real(&mut spectrum, &mut picture.values);
        picture
    }

    /// Keeps the gradients whose square is over `least`, and applies the gradient's transpose. The picture repeats.
    pub fn pull_of_steps(&self, least: f32, pull: &mut Self) {
        const ROWS: usize = 32;
        let [width, height] = self.size;
        let steps = |y: usize, [across, down]: &mut [Vec<f32>; 2]| {
            let (own, below) = (self.row(y % height), self.row((y + 1) % height));
            across.copy_from_slice(own);
            across.rotate_left(1);
            for ((x, y), (own, below)) in across.iter_mut().zip(down).zip(own.iter().zip(below)) {
                let gradient = (*x - own, below - own);
                (*x, *y) = if gradient.0.powi(2) + gradient.1.powi(2) > least {
                    gradient
                } else {
                    (0.0, 0.0)
                };
            }
        };
        pull.values.par_chunks_mut(ROWS * width).enumerate().for_each(|(strip, rows)| {
            let [mut above, mut own] = [0; 2].map(|_| [0; 2].map(|_| vec![0.0; width]));
            steps(strip * ROWS + height - 1, &mut above);
            for (y, row) in (strip * ROWS..).zip(rows.chunks_mut(width)) {
                steps(y, &mut own);
                row.copy_from_slice(&own[0]);
                row.rotate_right(1);
                for ((before, above), (x, y)) in
                    row.iter_mut().zip(&above[1]).zip(own[0].iter().zip(&own[1]))
                {
                    *before += above - x - y;
                }
                std::mem::swap(&mut above, &mut own);
            }
        });
    }
}
