//! Catches frames whose samples do not lie in the bits that their caps say.

use super::Format;
use crate::failure::{Failure, Result};
use crate::layout::{Component, Layout};

impl Format {
    /// Some boards put a sensor's 10 or 12 bits at the top of the word, and most of such a picture would
    /// come out white. A buffer that does not hold a frame is left for whoever opens it to refuse.
    pub(crate) fn check_depth(&self, buffer: &gst::BufferRef) -> Result<()> {
        let Layout::Video(video) = &self.layout else { return Ok(()) };
        if video.shift > 0 || !(256..u16::MAX.into()).contains(&video.maximum) {
            return Ok(());
        }
        let (Ok(planes), Ok(bytes)) = (self.plane_offsets(buffer), buffer.map_readable()) else {
            return Ok(());
        };
        let read = if self.is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        let highest_in = |component: &Component| {
            let plane = planes[component.plane];
            let rows = (0..component.height).filter_map(|y| {
                let row = component.first_row + y * component.row_step;
                bytes.get(plane.data.checked_add(row * plane.stride + component.offset)?..)
            });
            let samples =
                rows.flat_map(|row| row.chunks(component.pixel_bytes).take(component.width));
            samples.filter_map(|sample| sample.first_chunk().copied().map(read)).max()
        };
        let highest = video.components.iter().filter_map(highest_in).max().unwrap_or(0);
        if u32::from(highest) <= video.maximum {
            return Ok(());
        }
        let caps = self.caps.as_ref().and_then(|caps| caps.structure(0));
        let name = caps.and_then(|caps| caps.get::<&str>("format").ok()).unwrap_or_default();
        let bits = video.maximum.count_ones().to_string();
        let remedy = match video.is_mosaic() {
            true => format!("give the format as {}", name.replace(&bits, "16")),
            false => "give a 16-bit format".into(),
        };
        Err(Failure::bad_buffer(format!(
            "The first frame has a sample of {highest}, but {name} goes up to {}. If the camera puts its bits at the top of the word, {remedy}. Otherwise check the depth and the byte order",
            video.maximum
        )))
    }
}
