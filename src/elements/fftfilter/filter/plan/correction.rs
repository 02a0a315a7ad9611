//! A correction of whole columns and rows, which comes before the filter.
//!
//! Samples that are clipped show nothing of a fault, and are not corrected. The same goes for a letterbox bar,
//! which shows as a row or a column that is perfectly even.

use crate::kernels::fftfilter::Clipping;
use crate::layout::{Group, VideoLayout};

pub fn clipping(layout: &VideoLayout, group: &Group) -> Clipping {
    match &layout.components[group.components.start] {
        chroma if chroma.is_chroma => Clipping { low: 0.0, high: layout.maximum as f32 },
        other => Clipping { low: other.black as f32, high: (other.black + other.range) as f32 },
    }
}

/// A sample counted from black is multiplied by its row's gain, and loses both its offsets.
#[derive(Clone)]
pub struct Lines {
    pub group: Group,
    /// Across and down; by component, then line.
    pub offsets: [Vec<f32>; 2],
    pub row_gains: Vec<f32>,
    pub clipping: Clipping,
    pub black: f32,
}

/// For all the components that the filter works on.
#[derive(Clone)]
pub struct Correction {
    pub lines: Vec<Lines>,
    /// Those with other samples in them.
    pub copied_planes: Vec<usize>,
}

impl Correction {
    /// One that changes nothing yet.
    pub fn new(layout: &VideoLayout, is_interlaced: bool, luma_only: bool) -> Self {
        let unchanged = |group: Group| {
            let count = group.components.len();
            Lines {
                offsets: [group.width, group.height].map(|lines| vec![0.0; count * lines]),
                row_gains: vec![1.0; count * group.height],
                clipping: clipping(layout, &group),
                black: layout.components[group.components.start].black as f32,
                group,
            }
        };
        let lines: Vec<_> =
            Group::all(layout, is_interlaced, luma_only).into_iter().map(unchanged).collect();
        let end = lines.iter().map(|lines| lines.group.components.end).max().unwrap_or(0);
        Self { lines, copied_planes: layout.planes_not_covered_by(0..end) }
    }
}
