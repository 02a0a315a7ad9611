//! Faults that affect whole columns or rows: how they are measured and corrected.
//!
//! A *step* is the commonest difference between two lines. It starts as their mean difference, and is
//! then averaged again a few times with less and less weight on the points that disagree. So it comes from
//! where the picture is smooth, and edges and texture leave it alone. Points where both lines are clipped
//! alike show nothing of the fault. They are left out, and are not corrected either. The same goes for a
//! letterbox bar, which shows as a row or a column that is perfectly even.

use super::Group;
use crate::kernels::fftfilter::Clipping;
use crate::layout::VideoLayout;

/// Where to measure steps.
#[derive(Clone, Debug, PartialEq)]
pub struct Crossing {
    pub group: Group,
    /// 0 from column to column, 1 from row to row.
    pub axis: usize,
    /// Lines from the start of a step to its end, which starts the next. Its points start on each of
    /// those lines in turn, or a fine pattern could pass for a coarse one.
    pub spacing: usize,
    pub clipping: Clipping,
}

impl Crossing {
    pub fn new(layout: &VideoLayout, group: Group, axis: usize) -> Self {
        Self { clipping: clipping(layout, &group), group, axis, spacing: 1 }
    }

    /// Steps in each component.
    pub fn count(&self) -> usize {
        [self.group.width, self.group.height][self.axis] / self.spacing - 1
    }
}

fn clipping(layout: &VideoLayout, group: &Group) -> Clipping {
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
