//! Transforms of real pictures with an even height. Two rows ride through one FFT, and only half the columns are kept.

use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use super::transforms::{Transforms, batch_lines, in_batches};

impl Transforms<'_> {
    /// The points of a spectrum. It lies column by column, as a `Table` does, and ends with the Nyquist frequency.
    pub fn half_points(&self) -> usize {
        (self.size[0] / 2 + 1) * self.size[1]
    }

    pub fn forward_real(&self, picture: &[f32], spectrum: &mut [Complex32]) {
        let [width, height] = self.size;
        self.with_workspace([width * height / 2, 0], |pairs, _| {
            in_batches(pairs, width, |first, batch| {
                let rows = picture[2 * first * width..].chunks(2 * width);
                for (line, rows) in batch.chunks_mut(width).zip(rows) {
                    let points = rows.iter().zip(&rows[width..]);
                    line.iter_mut()
                        .zip(points)
                        .for_each(|(to, (re, im))| *to = Complex32::new(*re, *im));
                }
                self.forward[0].process(batch);
            });
            in_batches(spectrum, height, |first, batch| {
                for (pair, line) in pairs.chunks(width).enumerate() {
                    for (x, column) in (first..).zip(batch.chunks_exact_mut(height)) {
                        let (own, mirrored) =
                            (line[x], line[if x == 0 { 0 } else { width - x }].conj());
                        let difference = own - mirrored;
                        column[2 * pair..][..2].copy_from_slice(&[
                            (own + mirrored) * 0.5,
                            Complex32::new(difference.im, -difference.re) * 0.5,
                        ]);
                    }
                }
                self.forward[1].process(batch);
            });
        });
    }

    /// It divides by the size, and spoils `spectrum`.
    pub fn inverse_real(&self, spectrum: &mut [Complex32], picture: &mut [f32]) {
        let [width, height] = self.size;
        let (scale, lines) = (1.0 / (width * height) as f32, batch_lines(width));
        in_batches(spectrum, height, |_, batch| self.inverse[1].process(batch));
        picture.par_chunks_mut(2 * lines * width).enumerate().for_each(|(index, rows)| {
            let mut batch = vec![Complex32::ZERO; rows.len() / 2];
            for (x, column) in spectrum.chunks(height).enumerate() {
                let pairs = column[2 * index * lines..].as_chunks().0;
                for (line, [upper, lower]) in batch.chunks_exact_mut(width).zip(pairs) {
                    line[if x == 0 { 0 } else { width - x }] =
                        Complex32::new(upper.re + lower.im, lower.re - upper.im);
                    line[x] = Complex32::new(upper.re - lower.im, upper.im + lower.re);
                }
            }
            self.inverse[0].process(&mut batch);
            for (line, rows) in batch.chunks(width).zip(rows.chunks_mut(2 * width)) {
                let (upper, lower) = rows.split_at_mut(width);
                for ((point, upper), lower) in line.iter().zip(upper).zip(lower) {
                    (*upper, *lower) = (point.re * scale, point.im * scale);
                }
            }
        });
    }

    /// Calls `work` with each column of a spectrum, its number, and the Laplacian's response down it.
    pub fn for_each_column<Columns: Send>(
        &self,
        columns: impl IndexedParallelIterator<Item = Columns>,
        work: impl Fn(usize, Columns, &[f32]) + Sync,
    ) {
        let [across, down] = self.size.map(|length| -> Vec<f32> {
            (0..length)
                .map(|bin| super::plan::laplacian(bin as f64 / length as f64) as f32)
                .collect()
        });
        let own_line = || down.clone();
        columns.enumerate().with_min_len(16).for_each_init(own_line, |roughness, (x, columns)| {
            roughness.iter_mut().zip(&down).for_each(|(sum, down)| *sum = across[x] + down);
            work(x, columns, roughness)
        });
    }
}

/// Fills a periodic `plane` whose first `seen` columns and rows hold a picture, with ramps from its ends to its starts.
pub fn continue_round(plane: &mut [f32], width: usize, seen: [usize; 2]) {
    let height = plane.len() / width;
    let (picture, below) = plane.split_at_mut(seen[1] * width);
    let ramp = |last: f32, first: f32, index: usize, gap: usize| {
        crate::numeric::lerp(last, first, (index + 1) as f32 / (gap + 1) as f32)
    };
    for row in picture.chunks_mut(width) {
        let (last, first) = (row[seen[0] - 1], row[0]);
        let beside = row[seen[0]..].iter_mut().enumerate();
        beside.for_each(|(x, level)| *level = ramp(last, first, x, width - seen[0]));
    }
    for (y, row) in below.chunks_mut(width).enumerate() {
        for ((level, last), first) in
            row.iter_mut().zip(&picture[(seen[1] - 1) * width..]).zip(&*picture)
        {
            *level = ramp(*last, *first, y, height - seen[1]);
        }
    }
}
