//! What `autonotch` measures in each frame. peaks.rs judges the results.
//!
//! **Candidates** are bins of a component's spectrum that stand above the lower of *each* two opposite
//! bins in a ring round them. A straight edge in the picture makes a ridge through zero frequency, which
//! crosses a ring on both sides and so is no peak; a ring's first pair always lies on that line. A sine's
//! peak is narrow and a halftone screen's is broad, so there are rings of several sizes.
//!
//! **Contrast** is a sample's Laplacian over its roughness. In its spectrum a faint ripple on a flat wall
//! counts for as much as the hardest edge. **Spots** are scattered over the whole frame, and tell how rough
//! its quieter parts are. Together they show whether a pattern covers the flat areas too.

use std::f32::consts::PI;

use super::plan::Analysis;
use super::steps::Crossing;
use crate::kernels::fftfilter::{Candidate, FLICKER_STEPS, RING_PAIRS, RINGS, Rings, Spot, Step};
use crate::layout::{Group, VideoLayout};

/// In luma pixels. Interference fills the frame, so its middle will do, at a fraction of the cost.
const LARGEST_SPECTRUM: usize = 1024;
/// A smaller component has no room for a ring.
const LEAST_SIDE: usize = 16;
/// Of the weakest harmonic that is worth a notch, in 8-bit levels.
pub const LEAST_AMPLITUDE: f32 = 0.25;
/// Of a candidate's amplitude to its surroundings'.
pub const LEAST_PROMINENCE: f32 = 2.5;

/// In cycles per sample.
pub fn ring_radius(ring: usize) -> f32 {
    0.005 * (ring as f32 / 2.0).exp2()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    pub layout: VideoLayout,
    pub analyses: Vec<(Analysis, Rings)>,
    /// Where flicker is looked for. Two fields are not read out in one sweep, so they have none.
    pub rows: Option<Crossing>,
    pub luma_only: bool,
}

#[derive(Default)]
pub struct Findings {
    pub candidates: Vec<Candidate>,
    /// By component, row and column.
    pub spots: Vec<Spot>,
    /// Between `rows`, in levels and as percentages.
    pub steps: Vec<Step>,
    pub ratios: Vec<Step>,
}

impl Search {
    pub fn new(layout: &VideoLayout, is_interlaced: bool, luma_only: bool) -> Self {
        let analyse = |group: Group| {
            let step = layout.components[group.components.start].step;
            let analysis =
                Analysis::layered(layout, group, step.map(|step| LARGEST_SPECTRUM / step));
            let rings = rings(analysis.extent);
            (analysis, rings)
        };
        let analyses = Group::all(layout, is_interlaced, luma_only)
            .into_iter()
            .filter(|group| group.first_row == 0 && group.width.min(group.height) >= LEAST_SIDE)
            .map(analyse)
            .collect();

        let luma_or_green = usize::from(layout.intensity().len() > 1);
        let group = Group::split(layout, luma_or_green..luma_or_green + 1, false).remove(0);
        let rows =
            (!is_interlaced && group.width.min(group.height) >= 4 * LEAST_SIDE).then(|| Crossing {
                spacing: group.height.div_ceil(FLICKER_STEPS),
                ..Crossing::new(layout, group, 1)
            });
        Self { layout: layout.clone(), analyses, rows, luma_only }
    }

    /// The fewest and the most levels that may stand for one 8-bit level. Cameras put 10 to 14 bits into
    /// 16-bit formats without scaling them.
    pub fn units(&self) -> [f32; 2] {
        let full = (self.layout.components[0].range as f32 / 255.0).max(1.0);
        [if self.layout.maximum == u32::from(u16::MAX) { 1.0 } else { full }, full]
    }

    pub fn least_power(&self) -> f32 {
        (LEAST_AMPLITUDE * self.units()[0] / 2.0).powi(2)
    }
}

/// No ring is within three cycles across the analysed part, since the window's main lobe ends at two.
fn rings(extent: [usize; 2]) -> Rings {
    let [least_x, least_y] =
        extent.map(|extent| std::array::from_fn(|ring| (3 + ring % 2) as f32 / extent as f32));
    let angles: [f32; RING_PAIRS] =
        std::array::from_fn(|pair| PI * pair as f32 / RING_PAIRS as f32);
    let radii: [f32; RINGS] = std::array::from_fn(ring_radius);
    Rings { radii, least_x, least_y, cosines: angles.map(f32::cos), sines: angles.map(f32::sin) }
}
