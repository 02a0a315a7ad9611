//! Joins and cuts the buffers of audio or bytes, for an operation that needs whole arrays.

use gst_base::UniqueAdapter;

use super::arrays::unfinished_array;
use super::overlap::Mark;
use crate::failure::Result;
use crate::format::Format;
use crate::headroom;
use crate::memory::handover;
use crate::operation::SlidingWindow;

/// A file's small arrays wait until there is this much of them. Each trip to the GPU has a fixed cost.
const LEAST_BYTES_FROM_A_FILE: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Urgency {
    /// More input may be waited for.
    None,
    /// All that is whole must go.
    Drain,
    /// Nothing will follow on from what has come.
    End,
}

/// Samples that follow on from each other, with silence before and after them.
#[derive(Default)]
struct Stretch {
    start: Option<gst::ClockTime>,
    /// These three are in samples of each channel.
    lead_in: u64,
    received: u64,
    /// Before the next window, the lead-in included.
    passed: u64,
    has_ended: bool,
}

#[derive(Default)]
pub struct Framer {
    /// Whether the windows will be added up again, and so must cover the stream's ends as they do the rest.
    leads_in_and_out: bool,
    stretch: Option<Stretch>,
    windows: Option<SlidingWindow>,
    /// Set if the stream is to become a single buffer.
    whole_bytes: Option<usize>,
    /// The size of the stream, if it is a file that is read from its start.
    file_bytes: Option<u64>,
    /// A buffer that needs no regrouping.
    ready: Option<gst::Buffer>,
    waiting: UniqueAdapter,
    /// The samples before the first that waits.
    position: u64,
    is_discont: bool,
    /// Whether there was found to be memory for the group that is coming in.
    has_room: bool,
    /// Of the bytes that wait, those that an earlier window has covered.
    covered: usize,
    /// The bytes still to come that lie between two windows.
    gap: usize,
}

impl Framer {
    pub fn new(
        windows: Option<SlidingWindow>,
        whole_sizes: &[u64],
        file_bytes: Option<u64>,
    ) -> Self {
        let whole_bytes =
            file_bytes.filter(|bytes| whole_sizes.contains(bytes)).map(|bytes| bytes as usize);
        Self { windows, whole_bytes, file_bytes, ..Self::default() }
    }

    pub fn leading_in_and_out(self, leads_in_and_out: bool) -> Self {
        Self { leads_in_and_out, ..self }
    }

    fn push_silence(&mut self, samples: usize, format: &Format) {
        // `cu8` gets as near as it can.
        let level = format.array_type().zero() as u8;
        let bytes = samples * format.layout.unit_bytes().unwrap_or(1);
        self.waiting.push(gst::Buffer::from_slice(vec![level; bytes]));
    }

    /// `buffer` holds whole samples, with `position` before it. All that could be taken has been.
    pub fn push(&mut self, buffer: gst::Buffer, position: u64, format: &Format) -> Result<()> {
        if self.waiting.available() == 0 {
            self.position = position;
        }
        let group_bytes = match self.windows {
            Some(windows) => format.layout.unit_bytes().map(|unit| unit * windows.length),
            _ => self.whole_bytes,
        };
        let Some(group_bytes) = group_bytes else {
            self.ready = Some(buffer);
            return Ok(());
        };
        if buffer.size() < group_bytes && !std::mem::replace(&mut self.has_room, true) {
            // For the pieces as they come, and then for the whole.
            headroom::require(group_bytes * 9 / 4)?;
        }
        if let Some(SlidingWindow { length, hop, .. }) =
            self.windows.filter(|_| self.leads_in_and_out)
        {
            if self.stretch.is_none() {
                let lead_in = (length - 1) / hop * hop;
                self.push_silence(lead_in, format);
                self.is_discont = true;
                self.stretch = Some(Stretch {
                    start: buffer.pts(),
                    lead_in: lead_in as u64,
                    ..Stretch::default()
                });
            }
            let samples = buffer.size() / format.layout.unit_bytes().unwrap_or(1);
            self.stretch.iter_mut().for_each(|stretch| stretch.received += samples as u64);
        }
        // Joining arrays would fetch them from the device.
        self.file_bytes.take_if(|_| handover::is_on_device(&buffer));
        self.is_discont |= buffer.flags().contains(gst::BufferFlags::DISCONT);
        self.waiting.push(buffer);
        let gap = std::mem::take(&mut self.gap);
        self.skip(gap, format);
        Ok(())
    }

    fn skip(&mut self, bytes: usize, format: &Format) {
        let present = bytes.min(self.waiting.available());
        self.waiting.flush(present);
        self.gap = bytes - present;
        self.position += (present / format.layout.sample_type().bytes()) as u64;
    }

    /// The next buffer for the operation, and the samples before it.
    pub fn next(&mut self, format: &Format, urgency: Urgency) -> Option<(gst::Buffer, u64)> {
        if let Some(buffer) = self.ready.take() {
            return Some((buffer, self.position));
        }
        let (available, unit) = (self.waiting.available(), format.layout.unit_bytes()?);
        let Some(windows) = self.windows else {
            let is_whole = available >= self.whole_bytes? || urgency == Urgency::End;
            return (is_whole && available > 0).then(|| self.take(available, available, format))?;
        };
        let count = windows.count_in(available / unit).min(windows.most);
        let could_wait = self.file_bytes.is_some() && urgency == Urgency::None;
        if count > 0 && !(could_wait && count < windows.most && available < LEAST_BYTES_FROM_A_FILE)
        {
            self.covered = windows.length.saturating_sub(windows.hop) * unit;
            let span = (count - 1) * windows.hop + windows.length;
            return self.take(span * unit, count * windows.hop * unit, format);
        }
        if urgency < Urgency::End || (format.is_bytes() && self.stretch.is_none()) {
            return None;
        }
        if let Some(stretch) =
            self.stretch.as_mut().filter(|stretch| !stretch.has_ended && available > 0)
        {
            stretch.has_ended = true;
            let last_start = (available / unit - 1) / windows.hop * windows.hop;
            self.push_silence(last_start + windows.length - available / unit, format);
            return self.next(format, urgency);
        }
        // Sound has no length of its own, so its last window is filled up with silence.
        let last = (self.stretch.take().is_none() && available > self.covered).then(|| {
            self.push_silence(windows.length - available / unit, format);
            self.take(windows.length * unit, windows.hop * unit, format)
        });
        self.waiting.clear();
        (self.covered, self.gap) = (0, 0);
        last?
    }

    /// The first `bytes`, after which the stream moves on by `step`.
    fn take(&mut self, bytes: usize, step: usize, format: &Format) -> Option<(gst::Buffer, u64)> {
        let (unit, position) = (format.layout.unit_bytes()?, self.position);
        let (stamp, distance) = self.waiting.prev_pts();
        let since_stamp =
            format.time_of(distance as usize / unit).or((distance == 0).then(Default::default));
        let mut buffer = self.waiting.buffer(bytes).ok()?;
        let group = buffer.make_mut();
        group.set_pts(stamp.zip(since_stamp).map(|(stamp, since)| stamp + since));
        group.set_dts(None);
        group.set_duration(format.time_of(step / unit).or(group.duration()));
        group.unset_flags(gst::BufferFlags::DISCONT);
        if std::mem::take(&mut self.is_discont) {
            group.set_flags(gst::BufferFlags::DISCONT);
        }
        if let Some(stretch) = &mut self.stretch {
            if stretch.passed == 0 {
                Mark::LeadIn.put(group, stretch.lead_in);
            }
            if stretch.passed <= stretch.lead_in {
                group.set_pts(stretch.start);
            }
            if stretch.has_ended {
                Mark::Length.put(group, stretch.received);
            }
            stretch.passed += (step / unit) as u64;
        }
        self.has_room = false;
        self.skip(step, format);
        Some((buffer, position))
    }

    /// At the end of a stream, once `next` has nothing more.
    pub fn finish(self, format: &Format) -> Result<()> {
        let left =
            (self.waiting.available() - self.covered) / format.layout.unit_bytes().unwrap_or(1);
        match self.windows {
            Some(SlidingWindow { length, .. }) if left > 0 => {
                Err(unfinished_array("The stream", left, length))
            }
            _ => Ok(()),
        }
    }
}
