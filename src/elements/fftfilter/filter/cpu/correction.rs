//! Corrects columns and rows, as kernels/fftfilter/lines.cu does.

use rayon::prelude::*;

use super::plan::Lines;
use super::samples::{Reader, Writer};
use crate::kernels::fftfilter::{BAR_FAR, BAR_NEAR, Clipping};
use crate::layout::{HostInput, HostOutput, VideoLayout};

pub fn is_at_limit(clipping: Clipping, level: f32) -> bool {
    level <= clipping.low || level >= clipping.high
}

pub fn correct(layout: &VideoLayout, lines: &Lines, input: &HostInput, output: &mut HostOutput) {
    let Lines { group, offsets: [across, down], row_gains, clipping, black } = lines;
    for (index, component) in group.components.clone().enumerate() {
        let reader = Reader::new(layout, group, component, input);
        let Writer { data, geometry, .. } = Writer::new(layout, group, component, output, 0.0);
        let column_offsets = &across[index * group.width..][..group.width];
        data.par_chunks_mut(geometry.stride).enumerate().with_min_len(16).for_each(
            |(y, target)| {
                let (row, line) = (reader.row(y), index * group.height + y);
                let corrected = |(x, column_offset): (usize, &f32)| {
                    let level = row(x);
                    let matches = |[dx, dy]: [isize; 2], distance: usize| {
                        [-1, 1].map(|sign| sign * distance as isize).iter().all(|by| {
                            reader.clamped(x as isize + by * dx, y as isize + by * dy) == level
                        })
                    };
                    let unless_in_bar = |offset: f32, way: [isize; 2]| {
                        let is_in_bar = || matches(way, BAR_NEAR) && matches(way, BAR_FAR);
                        if offset != 0.0 && is_in_bar() { 0.0 } else { offset }
                    };
                    if is_at_limit(*clipping, level) && matches([1, 1], 1) {
                        return level;
                    }
                    let offset =
                        unless_in_bar(down[line], [0, 1]) + unless_in_bar(*column_offset, [1, 0]);
                    (level - black) * row_gains[line] + (black - offset)
                };
                geometry.store(target, column_offsets.iter().enumerate().map(corrected));
            },
        );
    }
}
