//! Where in its stream a buffer lies, so that controllers and operands stay in step after a seek.

use gst::prelude::*;

use crate::format::Format;
use crate::layout::Layout;

/// Counts an array's samples.
#[derive(Default)]
pub struct Position {
    /// In samples. `None` at the start of a segment.
    next: Option<u64>,
    follows_gap: bool,
}

impl Position {
    /// Samples are missing, so the next buffer's time says where it lies.
    pub fn skip_gap(&mut self) {
        self.follows_gap = true;
    }

    /// The number of samples before `buffer`.
    pub fn advance(
        &mut self,
        buffer: &gst::BufferRef,
        format: &Format,
        segment: &gst::Segment,
    ) -> u64 {
        let samples = buffer.size() / format.layout.sample_type().bytes();
        let is_continuous = !std::mem::take(&mut self.follows_gap)
            && !buffer.flags().contains(gst::BufferFlags::DISCONT);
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
        let Layout::Array { sample_type, channels } = format.layout else { return None };
        let (segment, start) = (segment.downcast_ref::<gst::ClockTime>()?, buffer.pts()?);
        let frames_before = |time: gst::ClockTime| {
            // After a seek, the first sample usually lies just before the segment.
            let time = segment.to_stream_time_full(time)?.positive()?;
            time.nseconds().mul_div_round(format.rate?.into(), *gst::ClockTime::SECOND)
        };
        // A decoder that clips a buffer stamps it with the segment's start, though its first sample is
        // up to a whole period earlier. The time of its end is still right.
        let end = buffer.duration().and_then(|duration| start.checked_add(duration));
        let end = end.filter(|end| {
            Some(start) == segment.start() && segment.stop().is_none_or(|stop| *end < stop)
        });
        let own = (buffer.size() / (sample_type.bytes() * channels)) as u64;
        let by_start = frames_before(start)?;
        let by_end = end.and_then(frames_before).and_then(|frames| frames.checked_sub(own));
        // The end is trusted only to move the start by that one sample.
        by_end
            .filter(|frames| frames + 1 == by_start)
            .unwrap_or(by_start)
            .checked_mul(channels as u64)
    }
}
