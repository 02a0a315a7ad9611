//! Takes deconvolution's ghosts out of flat areas, as kernels/fftfilter/gate.cu does.

use rayon::prelude::*;

use super::plan::Gate;
use super::samples::{Reader, Writer};
use crate::kernels::fftfilter::DETAIL_POINTS;
use crate::layout::{Group, HostInput, VideoLayout};
use crate::numeric::lerp;

/// At each node, by row and then column.
pub fn openness(layout: &VideoLayout, gate: &Gate, input: &HostInput) -> Vec<f32> {
    let Gate { group, pitch, nodes, shut_below, open_above } = gate;
    let readers: Vec<_> = group
        .components
        .clone()
        .map(|component| Reader::new(layout, group, component, input))
        .collect();
    // The square moves inwards at an edge.
    let places = |node: usize, pitch: usize, length: usize| -> [usize; DETAIL_POINTS] {
        let start = (node.saturating_sub(1) * pitch).min(length - 2 * pitch);
        std::array::from_fn(|point| start + (2 * point + 1) * pitch / DETAIL_POINTS)
    };
    let at_node = |node: usize| {
        let columns = places(node % nodes[0], pitch[0], group.width);
        let rows = places(node / nodes[0], pitch[1], group.height);
        let level = |x: usize, y: usize| readers.iter().map(|reader| reader.row(y)(x)).sum::<f32>();
        let lever = |point: usize| (2 * point + 1) as f32 - DETAIL_POINTS as f32;
        let (first, [mut sum, mut squares, mut across, mut down]) =
            (level(columns[0], rows[0]), [0.0; 4]);
        for (j, y) in rows.into_iter().enumerate() {
            for (i, x) in columns.into_iter().enumerate() {
                let level = level(x, y) - first;
                (sum, squares) = (sum + level, squares + level * level);
                (across, down) = (across + level * lever(i), down + level * lever(j));
            }
        }
        let count = DETAIL_POINTS.pow(2) as f32;
        let in_plane =
            (sum * sum + (across * across + down * down) * (3.0 / (count - 1.0))) / count;
        (((squares - in_plane) / count - shut_below) / (open_above - shut_below)).clamp(0.0, 1.0)
    };
    (0..nodes[0] * nodes[1]).into_par_iter().with_min_len(64).map(at_node).collect()
}

/// `output` holds the filtered component. The filter multiplies a flat area by `gain`.
pub fn apply(
    gate: &Gate,
    openness: &[f32],
    group: &Group,
    gain: f32,
    input: &Reader,
    output: Writer,
) {
    let (Writer { data, geometry, bias }, scale) = (output, gate.scale(group));
    data.par_chunks_mut(geometry.stride).enumerate().with_min_len(16).for_each(|(y, row)| {
        let down = y as f32 * scale[1];
        let (above, below) = openness[down as usize * gate.nodes[0]..].split_at(gate.nodes[0]);
        let original = input.row(y);
        let filtered: Vec<_> =
            (0..geometry.width).map(Reader { data: row, geometry }.row(0)).collect();
        let gated = |x: usize| {
            let across = x as f32 * scale[0];
            let (left, right) = (across as usize, across - (across as u32) as f32);
            let [above, below] =
                [above, below].map(|nodes| lerp(nodes[left], nodes[left + 1], right));
            lerp(
                original(x) * gain + bias,
                filtered[x],
                lerp(above, below, down - (down as u32) as f32),
            )
        };
        geometry.store(row, (0..geometry.width).map(gated));
    });
}
