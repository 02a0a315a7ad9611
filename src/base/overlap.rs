//! Brings a stream that was cut into overlapping windows back at its own length and times.
//!
//! A stream's first and last samples lie at the very edge of a window, where a taper leaves nothing of them. So if
//! an element downstream will add the windows up again, the framer leads in and out with silence. It marks its buffers
//! with how much, and the adding element trims that off.

use gst::{ClockTime, ReferenceTimestampMeta};

use crate::format::Format;

/// Each is a count of samples, in a meta that every element passes on.
#[derive(Clone, Copy)]
pub enum Mark {
    /// Of silence before the stream.
    LeadIn,
    /// Of the stream itself, once it has ended.
    Length,
}

impl Mark {
    fn caps(self) -> gst::Caps {
        gst::Caps::new_empty_simple(
            ["timestamp/x-rscuda-lead-in", "timestamp/x-rscuda-length"][self as usize],
        )
    }

    pub fn put(self, buffer: &mut gst::BufferRef, samples: u64) {
        ReferenceTimestampMeta::add(buffer, &self.caps(), ClockTime::from_nseconds(samples), None);
    }

    fn take(self, buffer: &mut gst::BufferRef) -> Option<u64> {
        let (caps, mut samples) = (self.caps(), None);
        buffer.foreach_meta_mut(|mut meta| {
            let own = meta
                .downcast_ref::<ReferenceTimestampMeta>()
                .filter(|own| own.reference() == caps.as_ref());
            let own = own.map(|own| own.timestamp().nseconds());
            samples = own.or(samples);
            use gst::buffer::BufferMetaForeachAction::{Keep, Remove};
            std::ops::ControlFlow::Continue(if own.is_some() { Remove } else { Keep })
        });
        samples
    }
}

/// Counts are in samples of each channel.
#[derive(Default)]
pub struct Trimmer {
    to_skip: u64,
    sent: u64,
    length: Option<u64>,
    /// The last time that was known, and what had been sent by then. Part of a buffer of arrays has none.
    anchor: Option<(ClockTime, u64)>,
    is_discont: bool,
}

impl Trimmer {
    /// `None` if all of it is lead-in.
    pub fn trim(&mut self, mut output: gst::Buffer, format: &Format) -> Option<gst::Buffer> {
        let (buffer, unit) = (output.make_mut(), format.layout.unit_bytes()?);
        let is_discont = buffer.flags().contains(gst::BufferFlags::DISCONT);
        // Each part of a buffer that was split has its marks.
        if let Some(to_skip) = Mark::LeadIn.take(buffer).filter(|_| is_discont) {
            *self = Self { to_skip, ..Self::default() };
        }
        self.is_discont |= is_discont;
        self.length = Mark::Length.take(buffer).or(self.length);
        self.anchor = buffer.pts().map(|time| (time, self.sent)).or(self.anchor);

        let all = (buffer.size() / unit) as u64;
        let skipped = self.to_skip.min(all);
        let kept =
            (all - skipped).min(self.length.map_or(all, |length| length.saturating_sub(self.sent)));
        let time_of = |sent: u64| {
            self.anchor
                .and_then(|(time, then)| Some(time + format.time_of((sent - then) as usize)?))
        };
        if let Some((start, end)) = time_of(self.sent).zip(time_of(self.sent + kept)) {
            buffer.set_pts(start);
            buffer.set_duration(end - start);
        }
        (self.to_skip, self.sent) = (self.to_skip - skipped, self.sent + kept);
        if kept == 0 {
            return None;
        }
        if std::mem::take(&mut self.is_discont) {
            buffer.set_flags(gst::BufferFlags::DISCONT);
        }
        let [offset, size] = [skipped, kept].map(|samples| samples as isize * unit as isize);
        // SAFETY: the buffer is writable, and holds that range.
        unsafe { gst::ffi::gst_buffer_resize(buffer.as_mut_ptr(), offset, size) };
        Some(output)
    }
}
