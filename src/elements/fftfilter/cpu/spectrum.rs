//! Power spectra: computing, searching and drawing them.

use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use super::lines::{Transforms, in_batches, transpose};
use super::samples::{Reader, Writer};
use crate::elements::fftfilter::plan::analysis::Analysis;
use crate::elements::fftfilter::plan::peaks::{Candidate, Search};
use crate::elements::fftfilter::plan::table::Table;
use crate::elements::fftfilter::plan::view::{Drawing, LOG_SCALE, POWER_FLOOR, Subject};
use crate::elements::fftfilter::plan::wrapped_bin;
use crate::kernels::fftfilter::Offset;
use crate::layout::{HostInput, HostOutput};

pub fn power(transforms: &Transforms, analysis: &Analysis, input: &HostInput) -> Table {
    let Analysis { layout, group, corner, extent, windows, size: [width, height] } = analysis;
    let mut values = Vec::new();
    transforms.with_workspace([width * height; 2], |rows, columns| {
        rows.fill(Complex32::ZERO);
        in_batches(&mut rows[..width * extent[1]], *width, |first, batch| {
            for (y, line) in (first..).zip(batch.chunks_mut(*width)) {
                for component in group.components.clone() {
                    let row = Reader::new(layout, group, component, input).row(corner[1] + y);
                    for (x, point) in line[..extent[0]].iter_mut().enumerate() {
                        point.re +=
                            (row(corner[0] + x) - analysis.black()) * windows[0][x] * windows[1][y];
                    }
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

/// As kernels/fftfilter/peaks.cu.
pub fn candidates(search: &Search, power: &Table) -> Vec<Candidate> {
    let [width, height] = search.analysis.size;
    let test = |index: usize| {
        let (x, y) = (index / height, index % height);
        let at = |dx: i32, dy: i32| {
            power.column(wrapped_bin(x as isize + dx as isize, width))
                [wrapped_bin(y as isize + dy as isize, height)]
        };
        let power = Some(power.values[index]).filter(|power| *power >= search.least_power)?;
        let [left, right, above, below] = [at(-1, 0), at(1, 0), at(0, -1), at(0, 1)];
        if power < left.max(right).max(above).max(below) {
            return None;
        }
        let surroundings =
            search.ring.iter().try_fold(0.0_f32, |highest, Offset { x: dx, y: dy }| {
                Some(highest.max(at(*dx, *dy).min(at(-dx, -dy))))
                    .filter(|highest| power >= search.least_ratio * highest)
            })?;
        Some(Candidate { x: x as i32, y: y as i32, power, left, right, above, below, surroundings })
    };
    (0..(width / 2 + 1) * height).into_par_iter().filter_map(test).collect()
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
