//! The windowed power spectra behind `view=spectrum`, `autonotch` and `psf=auto`.

use std::f64::consts::PI;

use crate::layout::{Group, VideoLayout};

/// A smaller picture is padded to this, which gives its spectrum finer bins.
const LEAST_SIZE: usize = 256;

/// The middle of some of a frame's components; of its first field if it has two.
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
    /// Whether each component gives two spectra, of its levels and of its contrast.
    pub is_layered: bool,
}

impl Analysis {
    /// One spectrum: of luma, of R, G and B averaged, or of a mosaic's green.
    ///
    /// A sine whose amplitude is the share `a` of black to white peaks at a power of `(a / 2)²`.
    pub fn new(layout: &VideoLayout, is_interlaced: bool, largest: usize) -> Self {
        // Averaging sites that lie a pixel apart would weaken fine patterns.
        let components = if layout.is_mosaic() { 1..2 } else { layout.intensity() };
        let group = Group::split(layout, components, is_interlaced).remove(0);
        let full_scale = layout.components[0].range * group.components.len() as f64;
        Self::of(layout, group, [largest; 2], full_scale)
    }

    /// Two spectra for each component. Amplitudes are in levels.
    pub fn layered(layout: &VideoLayout, group: Group, largest: [usize; 2]) -> Self {
        Self { is_layered: true, ..Self::of(layout, group, largest, 1.0) }
    }

    fn of(layout: &VideoLayout, group: Group, largest: [usize; 2], full_scale: f64) -> Self {
        let sides = [group.width, group.height];
        let extent = [0, 1].map(|axis| sides[axis].min(largest[axis]));
        let size = extent.map(|extent| extent.next_power_of_two().max(LEAST_SIZE));
        Self {
            layout: layout.clone(),
            group,
            corner: [0, 1].map(|axis| (sides[axis] - extent[axis]) / 2),
            extent,
            size,
            windows: [window(extent[0], size[0], full_scale), window(extent[1], size[1], 1.0)],
            is_layered: false,
        }
    }

    pub fn black(&self) -> f32 {
        self.layout.components[self.group.components.start].black as f32
    }

    pub fn layers(&self) -> usize {
        if self.is_layered { 2 * self.group.components.len() } else { 1 }
    }

    /// How many x frequencies are kept. A search needs half, and a kernel's block takes two.
    pub fn columns(&self) -> usize {
        if self.is_layered { self.size[0] / 2 + 2 } else { self.size[0] }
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
