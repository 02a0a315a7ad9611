//! Components that are processed alike.

use std::ops::Range;

use super::{Component, VideoLayout};

/// The intensity or the chroma components of a frame, or of one of its fields.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub components: Range<usize>,
    pub first_row: usize,
    /// 2 for a field.
    pub row_step: usize,
    pub width: usize,
    pub height: usize,
    /// Luma pixels of the whole frame for each sample, across and down.
    pub step: [usize; 2],
}

impl Group {
    /// One group, or one for each field that has rows. None if `components` is empty.
    pub fn split(layout: &VideoLayout, components: Range<usize>, is_interlaced: bool) -> Vec<Self> {
        let Some(first) = layout.components[components.clone()].first() else {
            return Vec::new();
        };
        // The sites of a mosaic with an odd side differ in size.
        let differs =
            |other: &Component| (other.width, other.height) != (first.width, first.height);
        if layout.components[components.clone()].iter().any(differs) {
            return components
                .flat_map(|index| Self::split(layout, index..index + 1, is_interlaced))
                .collect();
        }
        let row_step = if is_interlaced { 2 } else { 1 };
        let field = |first_row: usize| Self {
            components: components.clone(),
            first_row,
            row_step,
            width: first.width,
            height: (first.height - first_row).div_ceil(row_step),
            step: [first.step[0], first.step[1] * row_step],
        };
        (0..row_step.min(first.height)).map(field).collect()
    }

    /// Intensity, and then chroma unless `luma_only`.
    pub fn all(layout: &VideoLayout, is_interlaced: bool, luma_only: bool) -> Vec<Self> {
        let parts = [layout.intensity(), if luma_only { 0..0 } else { layout.chroma() }];
        parts.into_iter().flat_map(|part| Self::split(layout, part, is_interlaced)).collect()
    }

    /// Where this group's rows of `component` start in a plane of `stride`, and their own stride.
    pub fn locate(&self, component: &Component, stride: usize) -> (usize, usize) {
        let first_row = component.first_row + self.first_row * component.row_step;
        (first_row * stride + component.offset, stride * component.row_step * self.row_step)
    }
}
