//! Overlap-save tiles, two to a transform.

use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use super::plan::{Border, Table, Tiling};
use super::samples::{Geometry, Reader, Writer};
use super::transforms::{Transforms, batch_lines, in_batches, transpose};
use crate::numeric::mirror;

/// Small tiles go to a thread several at a time.
const TASK_POINTS: usize = 1 << 14;

/// A copy of `input` in `memory`, with the border round it.
pub fn with_border<'a>(input: &Reader, border: &Border, memory: &'a mut Vec<u8>) -> Reader<'a> {
    let (inner, [left, top]) = (input.geometry, border.size);
    let pixel_bytes = if inner.is_wide { 2 } else { 1 };
    let (width, height) = (inner.width + 2 * left, inner.height + 2 * top);
    let outer = Geometry { width, height, pixel_bytes, stride: width * pixel_bytes, ..inner };
    memory.resize(outer.stride * height, 0);
    memory.par_chunks_mut(outer.stride).enumerate().for_each(|(y, row)| {
        let continued = |x: usize| {
            let level = |x: usize, y: usize| input.row(y)(x);
            let (x, y) = (x as f32 - left as f32, y as f32 - top as f32);
            border.continued([inner.width, inner.height], level, x, y)
        };
        let Some(inner_y) = y.checked_sub(top).filter(|y| *y < inner.height) else {
            return outer.store(row, (0..width).map(continued));
        };
        outer.store(row, (0..left).map(continued));
        outer.store(&mut row[left * pixel_bytes..], (0..inner.width).map(input.row(inner_y)));
        outer.store(&mut row[(width - left) * pixel_bytes..], (width - left..width).map(continued));
    });
    Reader { data: memory, geometry: outer }
}

/// Fills `line` from two rows of the mirrored picture, as real and imaginary parts.
fn load(input: &Reader, line: &mut [Complex32], left: isize, rows: [isize; 2]) {
    let Geometry { width, height, .. } = input.geometry;
    let rows = rows.map(|y| mirror(y, height));
    let position = |x: isize| x.saturating_sub(left).clamp(0, line.len() as isize) as usize;
    let inside = position(0)..position(width as isize);
    let [upper, lower] = rows.map(|y| input.row(y));
    for point in (0..inside.start).chain(inside.end..line.len()) {
        let x = mirror(left + point as isize, width);
        line[point] = Complex32::new(upper(x), lower(x));
    }
    input.load_pairs(&mut line[inside], left.max(0) as usize, rows);
}

/// Fills `columns` with the filtered columns of a picture whose row `y` is `row(y)`.
fn filter_columns<'r>(
    transforms: &Transforms,
    table: &Table,
    columns: &mut [Complex32],
    row: impl Fn(usize) -> &'r [Complex32] + Sync,
) {
    let height = transforms.size[1];
    in_batches(columns, height, |first, batch| {
        transpose(batch, height, first, &row);
        transforms.forward[1].process(batch);
        for (x, column) in (first..).zip(batch.chunks_mut(height)) {
            if table.is_complex {
                let gains = table.column(x).as_chunks().0.iter();
                column
                    .iter_mut()
                    .zip(gains)
                    .for_each(|(point, [re, im])| *point *= Complex32::new(*re, *im));
            } else {
                column.iter_mut().zip(table.column(x)).for_each(|(point, gain)| *point *= gain);
            }
        }
        transforms.inverse[1].process(batch);
    });
}

/// `origin` is where the output's first sample lies in the input.
pub fn filter(
    transforms: &Transforms,
    table: &Table,
    tiling: &Tiling,
    input: &Reader,
    origin: [usize; 2],
    output: Writer,
) {
    let Writer { data, geometry, bias } = output;
    let Tiling { x: across, y: down, .. } = *tiling;
    let tiles_each = TASK_POINTS.div_ceil(tiling.points());
    let task_bytes = tiles_each * across.kept * geometry.pixel_bytes;

    // A task is a run of tiles across, with its own piece of each output row.
    let mut tasks = Vec::new();
    for (pair_row, rows) in data.chunks_mut(2 * down.kept * geometry.stride).enumerate() {
        let first = tasks.len();
        tasks
            .extend((0..across.count).step_by(tiles_each).map(|tile| (pair_row, tile, Vec::new())));
        for row in rows.chunks_mut(geometry.stride) {
            tasks[first..]
                .iter_mut()
                .zip(row.chunks_mut(task_bytes))
                .for_each(|(task, piece)| task.2.push(piece));
        }
    }

    tasks.into_par_iter().for_each(|(pair_row, first_tile, mut pieces)| {
        transforms.with_workspace([tiling.points(); 2], |rows, columns| {
            for tile in first_tile..across.count.min(first_tile + tiles_each) {
                in_batches(rows, across.size, |first, batch| {
                    for (row, line) in (first..).zip(batch.chunks_mut(across.size)) {
                        let y = |tile: usize| down.start(tile) + (origin[1] + row) as isize;
                        let left = across.start(tile) + origin[0] as isize;
                        load(input, line, left, [y(2 * pair_row), y(2 * pair_row + 1)]);
                    }
                    transforms.forward[0].process(batch);
                });
                filter_columns(transforms, table, columns, |y| &rows[y * across.size..]);

                let kept_rows = &mut rows[..down.kept * across.size];
                in_batches(kept_rows, across.size, |first, batch| {
                    transpose(batch, across.size, down.margin + first, |x| {
                        &columns[x * down.size..]
                    });
                    transforms.inverse[0].process(batch);
                });
                let (skipped, count) = (
                    (tile - first_tile) * across.kept,
                    across.kept.min(geometry.width - tile * across.kept),
                );
                let output_rows = pieces.par_iter_mut().enumerate();
                output_rows.with_min_len(2 * batch_lines(across.size)).for_each(|(y, piece)| {
                    let line =
                        |row: usize| kept_rows[row * across.size + across.margin..][..count].iter();
                    let piece = &mut piece[skipped * geometry.pixel_bytes..];
                    match y.checked_sub(down.kept) {
                        None => geometry.store(piece, line(y).map(|point| point.re + bias)),
                        Some(y) => geometry.store(piece, line(y).map(|point| point.im + bias)),
                    }
                });
            }
        });
    });
}
