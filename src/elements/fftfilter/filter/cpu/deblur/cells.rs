//! The floors, and the cells that a highlight holds, as kernels/fftfilter/deblur.cu finds them.

use rayon::prelude::*;

use super::{Part, Planes};
use crate::kernels::Plain;
use crate::kernels::fftfilter::{DeblurCell, FLOOR_REACH, HIGHLIGHT_REACH};
use crate::numeric::{lerp, quantile};

pub struct Cells {
    across: usize,
    /// By row, then column.
    all: Vec<DeblurCell>,
}

/// The samples across and down a cell of a part that has its own.
fn sides(part: &Part) -> [usize; 2] {
    part.cell_scale.map(|scale| scale.recip().round() as usize)
}

impl Cells {
    pub fn new([across, down]: [usize; 2]) -> Self {
        Self { across, all: vec![DeblurCell::zeroed(); across * down] }
    }

    /// That of a sample.
    pub fn at(&self, part: &Part, x: usize, y: usize) -> &DeblurCell {
        let cell =
            |sample: usize, axis: usize| ((sample as f32 + 0.5) * part.cell_scale[axis]) as usize;
        &self.all[cell(y, 1) * self.across + cell(x, 0)]
    }

    /// After the first solve.
    pub fn measure(&mut self, part: &Part, seen: [usize; 2], components: &[Planes]) {
        let (sides, limits) = (sides(part), part.limits);
        let [columns, rows] = [0, 1].map(|axis| seen[axis].div_ceil(sides[axis]));
        let measure = |index: usize| {
            let [across, down] = [(0, index % columns), (1, index / columns)]
                .map(|(axis, cell)| cell * sides[axis]..seen[axis].min((cell + 1) * sides[axis]));
            let mut cell = DeblurCell { floors: [f32::MAX; _], is_held: 0.0 };
            for (planes, darkest) in components.iter().zip(&mut cell.floors) {
                for index in
                    down.clone().flat_map(|y| across.clone().map(move |x| y * part.size[0] + x))
                {
                    let level = planes.input[index];
                    *darkest = darkest.min(level);
                    if level >= limits.bright_from
                        && level - planes.shared[index] > limits.most_misfit
                    {
                        cell.is_held = 1.0;
                    }
                }
            }
            cell
        };
        let own: &Vec<_> = &(0..columns * rows).into_par_iter().map(measure).collect();

        self.all.par_iter_mut().enumerate().with_min_len(64).for_each(|(index, cell)| {
            let (column, row) = (index % self.across, index / self.across);
            // The nearest cell that is seen stands in for one that is not.
            let near = |reach: usize| {
                let line = move |middle: usize, count: usize| {
                    (middle..=middle + 2 * reach)
                        .map(move |at| at.saturating_sub(reach).min(count - 1))
                };
                line(row, rows)
                    .flat_map(move |y| line(column, columns).map(move |x| &own[y * columns + x]))
            };
            cell.is_held = near(HIGHLIGHT_REACH).map(|cell| cell.is_held).fold(0.0, f32::max);
            for (component, floor) in cell.floors[..components.len()].iter_mut().enumerate() {
                let levels = || near(FLOOR_REACH).map(|cell| cell.floors[component]);
                *floor = if column < columns && row < rows {
                    let darkest = levels().fold(f32::MAX, f32::min);
                    let dip = (quantile(levels(), 0.5) - darkest - limits.floor_allowance).max(0.0);
                    darkest - limits.floor_drop * dip
                } else {
                    f32::MIN
                };
            }
        });
    }

    pub fn raise_to_floors(&self, part: &Part, components: &mut [Planes]) {
        let [width, height] = sides(part);
        for (component, planes) in components.iter_mut().enumerate() {
            let rows = planes.sharp.par_chunks_mut(part.size[0]).enumerate();
            rows.with_min_len(16).for_each(|(y, row)| {
                for (levels, cell) in
                    row.chunks_mut(width).zip(&self.all[y / height * self.across..])
                {
                    levels.iter_mut().for_each(|level| *level = level.max(cell.floors[component]));
                }
            });
        }
    }

    /// The input's share in a sample of the output. It fades out over half a cell beyond those that are held.
    pub fn held_share(&self, part: &Part, x: usize, y: usize) -> f32 {
        let [across, down] = [(0, x), (1, y)]
            .map(|(axis, sample)| ((sample as f32 + 0.5) * part.cell_scale[axis] - 0.5).max(0.0));
        let (column, row) = (across as u32, down as u32);
        let in_row = |row: u32| {
            let cells = &self.all[row as usize * self.across + column as usize..];
            lerp(cells[0].is_held, cells[1].is_held, across - column as f32)
        };
        (2.0 * lerp(in_row(row), in_row(row + 1), down - row as f32)).min(1.0)
    }
}
