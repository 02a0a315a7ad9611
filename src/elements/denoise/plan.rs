//! The denoiser's options, which of a frame's components are filtered together, and on what canvas.

use std::f32::consts::FRAC_1_SQRT_2;

use crate::kernels::denoise::{MARGIN, Scale};
use crate::layout::{Group, VideoLayout};

#[derive(Clone, Copy)]
pub struct Options {
    /// 0 for the measured noise.
    pub sigma: f64,
    pub strength: f64,
    pub chroma_strength: f64,
    pub is_fast: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { sigma: 0.0, strength: 1.0, chroma_strength: 1.0, is_fast: false }
    }
}

/// Components of one size: luma, both chromas, R, G and B, or a mosaic's sites. They are mixed into as
/// many channels, each of which lies on a canvas with mirrored margins.
pub struct Picture {
    /// One component in each.
    pub groups: Vec<Group>,
    /// Four entries for each channel. Orthonormal, so its transpose undoes it and white noise stays as strong.
    pub mix: [f32; 16],
    pub size: [usize; 2],
    /// The size with margins, in multiples of 16.
    pub canvas: [usize; 2],
    pub scale: Scale,
}

impl Picture {
    pub fn is_mixed(&self) -> bool {
        self.groups.len() > 2
    }

    /// A frame's, or one field's. The first has the channel that motion and brightness are taken from.
    pub fn all(layout: &VideoLayout, is_interlaced: bool, field: usize) -> Vec<Self> {
        let picture = |components: std::ops::Range<usize>| {
            let group = |index| {
                Group::split(layout, index..index + 1, is_interlaced).into_iter().nth(field)
            };
            let groups: Vec<_> = components.map(group).collect::<Option<_>>()?;
            let width = groups.iter().map(|group| group.width).max()?;
            let height = groups.iter().map(|group| group.height).max()?;
            let steps = [groups[0].components.start, 0].map(|index| layout.components[index].step);
            let [across, down] = [0, 1].map(|axis| (steps[0][axis] / steps[1][axis]) as i32);
            Some(Self {
                mix: mix(groups.len()),
                groups,
                size: [width, height],
                canvas: [width, height].map(|side| (side + 2 * MARGIN).next_multiple_of(16)),
                scale: Scale { across, down },
            })
        };
        [layout.intensity(), layout.chroma()].into_iter().filter_map(picture).collect()
    }
}

/// Colours have most of their detail in common, so their differences are smooth and can lose more noise.
fn mix(components: usize) -> [f32; 16] {
    let (half, third, sixth) = (FRAC_1_SQRT_2, 3_f32.sqrt().recip(), 6_f32.sqrt().recip());
    let rows: &[[f32; 4]] = match components {
        3 => &[
            [third, third, third, 0.0],
            [half, 0.0, -half, 0.0],
            [sixth, -2.0 * sixth, sixth, 0.0],
        ],
        4 => &[[0.5; 4], [half, 0.0, -half, 0.0], [0.5, -0.5, 0.5, -0.5], [0.0, half, 0.0, -half]],
        _ => &[[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0]][..components],
    };
    std::array::from_fn(|index| rows.as_flattened().get(index).copied().unwrap_or(0.0))
}
