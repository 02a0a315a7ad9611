//! The textures that `texture` arguments get.

use std::collections::BTreeMap;

use super::frames::Frames;
use crate::cuda::texture::{ALIGNMENT, Description, STRIDE_ALIGNMENT, Sampling, Texture};
use crate::cuda::{DeviceMemory, Queue, Result};
use crate::elements::kernel::plan::arguments::texture_channels;
use crate::elements::kernel::plan::sizes::{Measure, Side};
use crate::layout::{Layout, Plane, packed_bytes};

/// Enough for each buffer of a pool to find its own again.
const MOST_KEPT: usize = 64;

#[derive(Default)]
pub struct Textures {
    kept: Vec<(Description, Texture)>,
    /// For planes that do not lie as a texture must.
    aligned: BTreeMap<(Side, usize), DeviceMemory>,
}

impl Textures {
    /// Between buffers, when no kernel is using any.
    pub fn trim(&mut self) {
        self.kept.drain(..self.kept.len().saturating_sub(MOST_KEPT));
    }

    pub fn get(
        &mut self,
        queue: &Queue,
        frames: &Frames,
        (side, index): (Side, usize),
        sampling: Sampling,
    ) -> Result<u64> {
        let (extent, mut plane) = (frames.extent(side), frames.planes(side)[index]);
        let row_bytes = extent.measure(Measure::Stride(index));
        let rows = match extent.layout {
            Layout::Video(_) => extent.planes[index].rows,
            Layout::Array { .. } => {
                plane.stride = row_bytes;
                packed_bytes(extent.planes) / row_bytes
            }
        };
        if !(plane.data as usize).is_multiple_of(ALIGNMENT)
            || !plane.stride.is_multiple_of(STRIDE_ALIGNMENT)
        {
            let stride = row_bytes.next_multiple_of(STRIDE_ALIGNMENT);
            let memory = self.aligned.entry((side, index)).or_default();
            let data = memory
                .reserve(queue, stride * rows + ALIGNMENT)?
                .next_multiple_of(ALIGNMENT as u64);
            // SAFETY: both hold the rows until the job ends.
            unsafe { queue.copy_rows([Plane { data, stride }, plane], row_bytes, 0..rows, false) }?;
            plane = Plane { data, stride };
        }
        let (sample_type, channels) =
            (extent.layout.sample_type(), texture_channels(extent.layout, index));
        let size = [row_bytes / (channels * sample_type.bytes()), rows];
        let description = Description { plane, size, channels, sample_type, sampling };
        if let Some((_, texture)) = self.kept.iter().find(|(known, _)| *known == description) {
            return Ok(texture.handle);
        }
        let texture = Texture::new(queue.current(), &description)?;
        let handle = texture.handle;
        self.kept.push((description, texture));
        Ok(handle)
    }
}
