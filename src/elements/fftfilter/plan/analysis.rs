//! The windowed power spectrum behind `view=spectrum` and `autonotch`.

use std::f64::consts::PI;

use super::Group;
use crate::kernels::fftfilter::SPECTRUM_LENGTHS;
use crate::layout::VideoLayout;

/// The middle of a frame's luma, of R, G and B averaged, or of a mosaic's green; of its first field if it has two.
///
/// A sine whose amplitude is the share `a` of black to white peaks at a power of `(a / 2)²`.
#[derive(Clone, Debug, PartialEq)]
pub struct Analysis {
    pub layout: VideoLayout,
    pub group: Group,
    /// The analysed part's first sample and its size.
    pub corner: [usize; 2],
    pub extent: [usize; 2],
    /// The transform's size.
    pub size: [usize; 2],
    /// Across and down, padded with zeros to `size`.
    pub windows: [Vec<f32>; 2],
}

impl Analysis {
    pub fn new(layout: &VideoLayout, is_interlaced: bool, largest: usize) -> Self {
        // Averaging sites that lie a pixel apart would weaken fine patterns.
        let components = if layout.is_mosaic() { 1..2 } else { layout.intensity() };
        let group = Group::split(layout, components, is_interlaced).remove(0);
        let sides = [group.width, group.height];
        let extent = sides.map(|side| side.min(largest));
        let size = extent.map(|extent| extent.next_power_of_two().max(SPECTRUM_LENGTHS[0]));
        let full_scale = layout.components[0].range * group.components.len() as f64;
        Self {
            layout: layout.clone(),
            group,
            corner: [0, 1].map(|axis| (sides[axis] - extent[axis]) / 2),
            extent,
            size,
            windows: [window(extent[0], size[0], full_scale), window(extent[1], size[1], 1.0)],
        }
    }

    pub fn black(&self) -> f32 {
        self.layout.components[0].black as f32
    }
}

/// Hann's, which keeps the frame's edges out of the spectrum.
fn window(extent: usize, size: usize, divisor: f64) -> Vec<f32> {
    let shape = |point: usize| (PI * (point as f64 + 0.5) / extent as f64).sin().powi(2);
    let scale = 1.0 / ((0..extent).map(shape).sum::<f64>() * divisor);
    let mut window: Vec<_> = (0..extent).map(|point| (shape(point) * scale) as f32).collect();
    window.resize(size, 0.0);
    window
}
