//! A buffer from one of an aggregator's pads, with what it takes to place it in time.

use std::ops::Range;

use crate::format::Format;

/// Running time in nanoseconds. It is negative before a segment's start.
pub type Time = i64;
pub const MILLISECOND: Time = 1_000_000;

/// From a buffer's start to its end, which is the same if it has no duration.
pub fn span_of(buffer: &gst::BufferRef, segment: &gst::Segment) -> Option<Range<Time>> {
    let (segment, pts) = (segment.downcast_ref::<gst::ClockTime>()?, buffer.pts()?);
    let running = |time| Time::try_from(segment.to_running_time_full(time)?).ok();
    let start = running(pts)?;
    let end = buffer.duration().and_then(|duration| running(pts.checked_add(duration)?));
    Some(start..end.unwrap_or(start).max(start))
}

/// The running time at which a segment starts.
pub fn base_of(segment: &gst::Segment) -> Time {
    let base = segment.downcast_ref::<gst::ClockTime>().and_then(|segment| segment.base());
    base.unwrap_or_default().nseconds() as Time
}

/// A frame, some whole samples, or a gap.
#[derive(Clone)]
pub struct Piece {
    pub buffer: gst::Buffer,
    /// A frame that is repeated may be older than its pad's caps and segment.
    pub format: Format,
    pub segment: gst::Segment,
    /// How many samples of its stream came before it.
    pub position: u64,
}

impl Piece {
    pub fn span(&self) -> Option<Range<Time>> {
        span_of(&self.buffer, &self.segment)
    }

    /// How much it counts towards the time that a change of format may take. A queue holds a few buffers
    /// however long they last.
    pub fn share_of_wait(&self) -> Time {
        let stated = self.span().map(|span| span.end - span.start).filter(|time| *time > 0);
        stated.unwrap_or(self.format.frame_time().nseconds() as Time).min(300 * MILLISECOND)
    }

    /// GstAggregator turns a gap event into such a buffer.
    pub fn is_gap(&self) -> bool {
        self.buffer.size() == 0 && self.buffer.flags().contains(gst::BufferFlags::GAP)
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.format.has_samples_like(&other.format)
    }

    /// For each channel. `None` for video.
    pub fn samples(&self) -> Option<usize> {
        Some(self.buffer.size() / self.format.layout.unit_bytes()?)
    }

    /// How many samples of each channel play in that time, if it is audio.
    pub fn samples_in(&self, time: Time) -> Option<i64> {
        let rate = f64::from(self.format.rate?) * self.segment.rate().abs();
        Some((time as f64 * rate / 1e9).round() as i64)
    }

    pub fn part(&self, samples: Range<usize>) -> Self {
        let (format, unit) = (&self.format, self.format.layout.unit_bytes().unwrap_or(1));
        let bytes = samples.start * unit..samples.end * unit;
        let mut buffer =
            self.buffer.copy_region(gst::BUFFER_COPY_ALL, bytes.clone()).expect("it lies inside");
        if let Some(offset) = format.time_of(samples.start) {
            buffer.make_mut().set_pts(self.buffer.pts().map(|start| start + offset));
            buffer.make_mut().set_duration(format.time_of(samples.len()));
        }
        if samples.start > 0 {
            buffer.make_mut().unset_flags(gst::BufferFlags::DISCONT);
        }
        let position = self.position + (bytes.start / format.layout.sample_type().bytes()) as u64;
        Self { buffer, position, ..self.clone() }
    }
}
