//! Where in its stream a buffer lies, so that controllers and operands stay in step after a seek.

use gst::prelude::*;

use super::Format;

pub fn stream_time(buffer: &gst::BufferRef, segment: &gst::Segment) -> Option<gst::ClockTime> {
    segment.downcast_ref::<gst::ClockTime>()?.to_stream_time(buffer.pts())
}

/// Counts an array's samples.
#[derive(Default)]
pub struct Position {
    /// In samples. `None` at the start of a segment.
    next: Option<u64>,
}

impl Position {
    /// The number of samples before `buffer`, which has `samples` of its own.
    pub fn advance(
        &mut self,
        buffer: &gst::BufferRef,
        samples: usize,
        format: &Format,
        segment: &gst::Segment,
    ) -> u64 {
        let is_continuous = !buffer.flags().contains(gst::BufferFlags::DISCONT);
        let counted = self.next.filter(|_| is_continuous);
        let position =
            counted.or_else(|| self.stated(buffer, format, segment)).or(self.next).unwrap_or(0);
        self.next = Some(position.wrapping_add(samples as u64));
        position
    }

    fn stated(
        &self,
        buffer: &gst::BufferRef,
        format: &Format,
        segment: &gst::Segment,
    ) -> Option<u64> {
        if let Some(bytes) = segment.downcast_ref::<gst::format::Bytes>() {
            let offset =
                Some(buffer.offset()).filter(|offset| *offset != gst::ffi::GST_BUFFER_OFFSET_NONE);
            let start = bytes.start().filter(|_| self.next.is_none()).map(|start| *start);
            return Some(offset.or(start)? / format.layout.sample_type().bytes() as u64);
        }
        let crate::frame::Layout::Array { channels, .. } = format.layout else { return None };
        // After a seek, the first sample usually lies just before the segment.
        let time = segment
            .downcast_ref::<gst::ClockTime>()?
            .to_stream_time_full(buffer.pts())?
            .positive()?;
        let frames = time
            .nseconds()
            .mul_div_round(format.audio_rate? / channels as u64, *gst::ClockTime::SECOND)?;
        frames.checked_mul(channels as u64)
    }
}
