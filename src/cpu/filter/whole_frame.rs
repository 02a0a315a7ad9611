//! The exact filter: one transform of twice the picture's size, after which its mirrorings repeat.
//!
//! The picture is real, so the columns of positive frequency are enough.

use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use super::lines::{Transforms, batch_lines, in_batches};
use super::samples::{Geometry, Reader, Writer};
use crate::filter::mirror;
use crate::filter::table::Table;

pub fn filter(transforms: &Transforms, table: &Table, input: &Reader, output: Writer) {
    let Geometry { width, height, stride, .. } = output.geometry;
    transforms.with_workspace([width * height, width * 2 * height], |rows, columns| {
        in_batches(rows, width, |first, batch| {
            let mut lines = Vec::with_capacity(2 * batch.len());
            for y in first..first + batch.len() / width {
                let there_and_back = (0..width).chain((0..width).rev());
                lines.extend(there_and_back.map(input.row(y)).map(Complex32::from));
            }
            transforms.forward[0].process(&mut lines);
            for (half, line) in batch.chunks_mut(width).zip(lines.chunks(2 * width)) {
                half.copy_from_slice(&line[..width]);
            }
        });
        transforms.filter_columns(table, columns, |y| &rows[mirror(y as isize, height) * width..]);

        let lines_each = batch_lines(width);
        output.data.par_chunks_mut(lines_each * stride).enumerate().for_each(|(index, batch)| {
            let mut lines = vec![Complex32::ZERO; batch.len().div_ceil(stride) * 2 * width];
            for (x, column) in columns.chunks(2 * height).enumerate() {
                let both_signs = if x == 0 { 1.0 } else { 2.0 };
                for (line, point) in lines.chunks_mut(2 * width).zip(&column[index * lines_each..])
                {
                    line[x] = point * both_signs;
                }
            }
            transforms.inverse[0].process(&mut lines);
            for (row, line) in batch.chunks_mut(stride).zip(lines.chunks(2 * width)) {
                output
                    .geometry
                    .store(row, line[..width].iter().map(|point| point.re + output.bias));
            }
        });
    });
}
