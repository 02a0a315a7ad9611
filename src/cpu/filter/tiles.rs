//! Overlap-save tiles, two to a transform.

use rayon::prelude::*;
use rustfft::num_complex::Complex32;

use super::lines::{Transforms, batch_lines, in_batches, transpose};
use super::samples::{Geometry, Reader, Writer};
use crate::filter::border::Border;
use crate::filter::table::Table;
use crate::filter::{Tiling, mirror};

/// Small tiles go to a thread several at a time.
const TASK_POINTS: usize = 1 << 14;

pub fn mirrored(
    transforms: &Transforms,
    table: &Table,
    tiling: &Tiling,
    input: &Reader,
    output: Writer,
) {
    let Geometry { width, height, .. } = input.geometry;
    filter(transforms, table, tiling, output, |line, tile, _, rows| {
        let (left, rows) = (tiling.x.start(tile), rows.map(|y| mirror(y, height)));
        let position = |x: isize| x.saturating_sub(left).clamp(0, line.len() as isize) as usize;
        let inside = position(0)..position(width as isize);
        let [upper, lower] = rows.map(|y| input.row(y));
        for point in (0..inside.start).chain(inside.end..line.len()) {
            let x = mirror(left + point as isize, width);
            line[point] = Complex32::new(upper(x), lower(x));
        }
        input.load_pairs(&mut line[inside], left.max(0) as usize, rows);
    });
}

pub fn faded(
    transforms: &Transforms,
    table: &Table,
    tiling: &Tiling,
    border: &Border,
    mean: f32,
    input: &Reader,
    output: Writer,
) {
    let (data, geometry) = with_border(input, border);
    let input = Reader { data: &data, geometry };
    let inside = |position: isize, axis: usize, length: usize| {
        (position + border.size[axis] as isize).clamp(0, length as isize - 1) as usize
    };
    filter(transforms, table, tiling, output, |line, tile, row, rows| {
        let [upper, lower] = rows.map(|y| input.row(inside(y, 1, geometry.height)));
        for ((point, fade), x) in line.iter_mut().zip(&border.fades[0]).zip(tiling.x.start(tile)..)
        {
            let (x, fade) = (inside(x, 0, geometry.width), fade * border.fades[1][row]);
            *point =
                Complex32::new(mean + (upper(x) - mean) * fade, mean + (lower(x) - mean) * fade);
        }
    });
}

/// As kernels/border.cu.
fn with_border(input: &Reader, border: &Border) -> (Vec<u8>, Geometry) {
    let inner = input.geometry;
    let pixel_bytes = if inner.is_wide { 2 } else { 1 };
    let (width, height) = (inner.width + 2 * border.size[0], inner.height + 2 * border.size[1]);
    let outer = Geometry { width, height, pixel_bytes, stride: width * pixel_bytes, ..inner };
    let (last_x, last_y) = (inner.width as i32 - 1, inner.height as i32 - 1);
    let sample =
        |x: i32, y: i32| input.row(y.clamp(0, last_y) as usize)(x.clamp(0, last_x) as usize);

    let [reach_x, reach_y] = border.size.map(|size| size as i32 / 2);
    let continued = |x: i32, y: i32| {
        let (edge_x, edge_y) = (x.clamp(0, last_x), y.clamp(0, last_y));
        let (dx, dy) =
            ((x - edge_x).clamp(-reach_x, reach_x), (y - edge_y).clamp(-reach_y, reach_y));
        2.0 * sample(edge_x, edge_y) - sample(edge_x - dx, edge_y - dy)
    };

    let mut data = vec![0; outer.stride * height];
    data.par_chunks_mut(outer.stride).enumerate().for_each(|(y, row)| {
        let y = y as i32 - border.size[1] as i32;
        let value = |x: i32| {
            if (0..=last_x).contains(&x) && (0..=last_y).contains(&y) {
                return sample(x, y);
            }
            border.taps.iter().map(|tap| tap.weight * continued(x - tap.x, y - tap.y)).sum()
        };
        outer.store(row, (0..width as i32).map(|x| value(x - border.size[0] as i32)));
    });
    (data, outer)
}

/// `load` fills a line, given the tile's number across, the row within the tile, and the picture
/// rows that make its real and imaginary parts.
fn filter(
    transforms: &Transforms,
    table: &Table,
    tiling: &Tiling,
    output: Writer,
    load: impl Fn(&mut [Complex32], usize, usize, [isize; 2]) + Sync,
) {
    let Writer { data, geometry, bias } = output;
    let Tiling { x: across, y: down } = *tiling;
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
                        let y = |tile: usize| down.start(tile) + row as isize;
                        load(line, tile, row, [y(2 * pair_row), y(2 * pair_row + 1)]);
                    }
                    transforms.forward[0].process(batch);
                });
                transforms.filter_columns(table, columns, |y| &rows[y * across.size..]);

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
