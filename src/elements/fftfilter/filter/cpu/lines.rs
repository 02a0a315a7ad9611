//! Measures and corrects what differs from one column or row to the next, as kernels/fftfilter/lines.cu does.

use rayon::prelude::*;

use super::samples::{Reader, Writer};
use crate::elements::fftfilter::filter::plan::lines::{Crossing, Lines};
use crate::kernels::fftfilter::{BAR_FAR, BAR_NEAR, Clipping, STEP_POINTS, STEP_ROUNDS, Step};
use crate::layout::{HostInput, HostOutput, VideoLayout};

fn is_at_limit(clipping: Clipping, level: f32) -> bool {
    level <= clipping.low || level >= clipping.high
}

/// By component, then line.
pub fn measure(
    layout: &VideoLayout,
    crossing: &Crossing,
    as_ratios: bool,
    input: &HostInput,
) -> Vec<Step> {
    let Crossing { group, axis, spacing, clipping } = crossing;
    let length = [group.height, group.width][*axis];
    let points = length.min(STEP_POINTS);
    let half_pitch = (length << 15) / points;
    let places: Vec<_> =
        (0..points).map(|point| (((2 * point + 1) * half_pitch) >> 16, point % spacing)).collect();
    let mut steps = Vec::new();
    for component in group.components.clone() {
        let reader = Reader::new(layout, group, component, input);
        let step = |line: usize| {
            let difference = |&(along, late): &(usize, usize)| {
                let at = |across: isize| match axis {
                    0 => reader.clamped(across, along as isize),
                    _ => reader.clamped(along as isize, across),
                };
                let first = (line * spacing) as isize;
                let [from, to] = [late, late + spacing].map(|by| at(first + by as isize));
                let is_in_bar =
                    || [-1, 1].iter().all(|way| at(first + way * BAR_FAR as isize) == to);
                let is_blank = from == to && (is_at_limit(*clipping, to) || is_in_bar());
                let scale =
                    if as_ratios { 200.0 / (to + from - 2.0 * clipping.low).max(4.0) } else { 1.0 };
                (!is_blank).then_some(scale * (to - from))
            };
            commonest(&places.iter().filter_map(difference).collect::<Vec<_>>(), points)
        };
        steps.par_extend((0..crossing.count()).into_par_iter().with_min_len(64).map(step));
    }
    steps
}

/// `values` are those of `points` that were neither clipped nor in a bar.
fn commonest(values: &[f32], points: usize) -> Step {
    // A sharpness of 0 weighs all points alike.
    let weighed = |centre: f32, sharpness: f32| {
        let (mut total, mut mean, mut mean_distance) = (1e-6, 0.0, 0.0);
        for value in values {
            let distance = (value - centre).abs();
            let weight = 1.0 / (1.0 + (distance * sharpness).powi(2));
            total += weight;
            mean += weight * value;
            mean_distance += weight * distance;
        }
        (total, mean / total, mean_distance / total)
    };
    let (mut total, mut size, _) = weighed(0.0, 0.0);
    let usable = total / points as f32;
    let mut spread = weighed(size, 0.0).2;
    for _ in 0..STEP_ROUNDS {
        (total, size, spread) = weighed(size, 1.0 / (spread + 0.5));
        spread *= 1.5;
    }
    Step { size, variance: (spread * spread + 0.1) / (total * usable * usable + 1e-6) }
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
