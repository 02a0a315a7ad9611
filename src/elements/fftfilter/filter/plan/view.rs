//! Pictures of a spectrum or a response: zero frequency on pixel `size / 2`, ±0.5 at the edges.

use super::{Analysis, Grid, Response};
use crate::layout::{Group, VideoLayout};
use crate::numeric::wrapped_bin;

/// A spectrum's black is this power, 120 dB below its white.
pub const POWER_FLOOR: f32 = 1e-12;
/// Brightness is `1 + LOG_SCALE * log2(power + POWER_FLOOR)`.
pub const LOG_SCALE: f32 = std::f32::consts::LOG10_2 / 12.0;
const LARGEST_SPECTRUM: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Spectrum(Box<Analysis>),
    Response(Response, Grid),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Drawing {
    pub layout: VideoLayout,
    pub subject: Subject,
    /// The table's column for each intensity sample across, and its row for each one down; -1 for none.
    pub bins: [Vec<i32>; 2],
    /// Intensity, which shows the subject, and chroma, which turns neutral.
    pub groups: Vec<Group>,
    pub copied_planes: Vec<usize>,
}

impl Drawing {
    pub fn spectrum(layout: &VideoLayout, is_interlaced: bool, luma_only: bool) -> Self {
        let analysis = Analysis::new(layout, is_interlaced, LARGEST_SPECTRUM);
        let (period, step) = (analysis.size, analysis.group.step);
        Self::new(layout, luma_only, Subject::Spectrum(analysis.into()), period, step)
    }

    pub fn response(layout: &VideoLayout, response: &Response, luma_only: bool) -> Self {
        let period = [layout.width, layout.height];
        let grid = Grid { period, columns: layout.width, step: [1, 1], scale: 1.0 };
        Self::new(layout, luma_only, Subject::Response(response.clone(), grid), period, grid.step)
    }

    fn new(
        layout: &VideoLayout,
        luma_only: bool,
        subject: Subject,
        period: [usize; 2],
        step: [usize; 2],
    ) -> Self {
        let bins = |axis: usize, pixels: usize| {
            let bin = |pixel: usize| {
                let per_sample =
                    (pixel as f64 - (pixels / 2) as f64) / pixels as f64 * step[axis] as f64;
                let nearest = (per_sample * period[axis] as f64).round() as isize;
                // A field or a Bayer site holds only the lower half of the frame's frequencies.
                if per_sample.abs() > 0.5 { -1 } else { wrapped_bin(nearest, period[axis]) as i32 }
            };
            (0..pixels).step_by(layout.components[0].step[axis]).map(bin).collect()
        };
        let written = if luma_only { layout.intensity() } else { 0..layout.components.len() };
        let parts = [layout.intensity(), layout.intensity().end..written.end];
        Self {
            layout: layout.clone(),
            subject,
            bins: [bins(0, layout.width), bins(1, layout.height)],
            groups: parts.into_iter().flat_map(|part| Group::split(layout, part, false)).collect(),
            copied_planes: layout.planes_not_covered_by(written),
        }
    }

    /// The level of no brightness, and how many levels full brightness adds.
    pub fn levels(&self, group: &Group) -> (f32, f32) {
        let component = &self.layout.components[group.components.start];
        (component.black as f32, if component.is_chroma { 0.0 } else { component.range as f32 })
    }
}
