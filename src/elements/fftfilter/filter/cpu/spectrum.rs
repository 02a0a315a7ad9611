//! Power spectra: computing and drawing them.

use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use super::plan::{Analysis, Drawing, LOG_SCALE, POWER_FLOOR, Subject, Table};
use super::samples::{Reader, Writer};
use super::transforms::{Transforms, in_batches, transpose};
use crate::layout::{HostInput, HostOutput};

/// Of the sum of the analysed components.
pub fn power(transforms: &Transforms, analysis: &Analysis, input: &HostInput) -> Table {
    power_of(transforms, analysis, |y, line| {
        for component in analysis.group.components.clone() {
            let reader = Reader::new(&analysis.layout, &analysis.group, component, input);
            add_levels(analysis, &reader, y, line);
        }
    })
}

pub fn add_levels(analysis: &Analysis, reader: &Reader, y: usize, line: &mut [f32]) {
    let (row, black) = (reader.row(analysis.corner[1] + y), analysis.black());
    (analysis.corner[0]..).zip(line).for_each(|(x, value)| *value += row(x) - black);
}

/// `fill` puts a row of the analysed part into a line of zeros.
pub fn power_of(
    transforms: &Transforms,
    analysis: &Analysis,
    fill: impl Fn(usize, &mut [f32]) + Sync,
) -> Table {
    let Analysis { extent, windows, size: [width, height], .. } = analysis;
    let (kept, mut values) = (analysis.columns(), Vec::new());
    transforms.with_workspace([width * height, kept * height], |rows, columns| {
        rows.fill(Complex32::ZERO);
        in_batches(&mut rows[..width * extent[1]], *width, |first, batch| {
            for (y, line) in (first..).zip(batch.chunks_mut(*width)) {
                let mut samples = vec![0.0; extent[0]];
                fill(y, &mut samples);
                for ((point, sample), share) in line.iter_mut().zip(samples).zip(&windows[0]) {
                    point.re = sample * share * windows[1][y];
                }
            }
            transforms.forward[0].process(batch);
        });
        in_batches(columns, *height, |first, batch| {
            transpose(batch, *height, first, |y| &rows[y * width..]);
            transforms.forward[1].process(batch);
        });
        values = columns.par_iter().map(Complex32::norm_sqr).collect();
    });
    Table { values, height: *height, is_complex: false }
}

pub fn paint(drawing: &Drawing, table: &Table, output: &mut HostOutput) {
    let brightness = |x: usize, y: usize| {
        let [Ok(column), Ok(row)] = [drawing.bins[0][x], drawing.bins[1][y]].map(usize::try_from)
        else {
            return 0.0;
        };
        let column = table.column(column);
        match drawing.subject {
            Subject::Spectrum(_) => 1.0 + LOG_SCALE * (column[row] + POWER_FLOOR).log2(),
            Subject::Response(..) if table.is_complex => column[2 * row].hypot(column[2 * row + 1]),
            Subject::Response(..) => column[row].abs(),
        }
    };
    for group in &drawing.groups {
        let (black, range) = drawing.levels(group);
        for component in group.components.clone() {
            let Writer { data, geometry, .. } =
                Writer::new(&drawing.layout, group, component, output, 0.0);
            data.par_chunks_mut(geometry.stride).enumerate().for_each(|(y, row)| {
                geometry.store(
                    row,
                    (0..geometry.width).map(|x| black + range * brightness(x, y).min(1.0)),
                );
            });
        }
    }
}
