//! One pad's queue, read as frames or as runs of whole samples.
//!
//! GstAggregator calls only when every pad has a buffer queued, or when a live pipeline cannot wait
//! any longer. So a buffer stays in its pad's queue for as long as the others must move on without it.

use gst::prelude::*;
use gst_base::prelude::*;
use gst_base::{AggregatorPad, UniqueAdapter};

use super::piece::{Piece, Time};
use crate::base::arrays::{WholeSamples, unfinished_array};
use crate::base::position::Position;
use crate::failure::Result;
use crate::format::Format;
use crate::headroom;

/// Where a pad stands in a segment seek.
#[derive(Clone, Copy, PartialEq)]
pub enum SegmentSeek {
    None,
    /// With the number of that seek.
    Playing(gst::Seqnum),
    /// At its end. A buffer stands in its queue to keep the next event back, until every pad has come that far.
    Held,
}

pub struct Feed {
    pub pad: AggregatorPad,
    pub format: Format,
    whole: WholeSamples,
    position: Position,
    /// The start of an array whose end has not come yet.
    unfinished: UniqueAdapter,
    /// What is left of the buffer at the head of the pad's queue.
    pub head: Option<Piece>,
    /// The last frame to have left the queue.
    pub last: Option<Piece>,
    /// Its one array, for as long as there has been no other.
    pub only_array: Option<Piece>,
    /// The end of all that has left the queue.
    pub reached: Option<Time>,
    /// How many frames, or samples of each channel, have left it.
    pub taken: u64,
    pub segment_seek: SegmentSeek,
    /// Whether the next gap came without a duration. GstAggregator stretches that to the segment's end.
    pub has_open_gap: bool,
    /// Once a segment seek has ended, each input would go on from its own length. Its segments then start
    /// this long after the leader's, as its first did.
    pub loop_offset: Option<Time>,
    pub leaders_base: Time,
}

impl Feed {
    pub fn new(pad: AggregatorPad, format: Format) -> Self {
        Self {
            pad,
            format,
            whole: WholeSamples::default(),
            position: Position::default(),
            unfinished: UniqueAdapter::new(),
            head: None,
            last: None,
            only_array: None,
            reached: None,
            taken: 0,
            segment_seek: SegmentSeek::None,
            has_open_gap: false,
            loop_offset: None,
            leaders_base: 0,
        }
    }

    pub fn start_segment(&mut self) {
        self.position = Position::default();
    }

    /// Whether nothing is left of its stream, or of its part of a segment seek.
    pub fn has_ended(&self) -> bool {
        self.pad.is_eos() || self.segment_seek == SegmentSeek::Held
    }

    /// The head, with at least `least` samples unless it is a frame or a gap.
    pub fn peek(&mut self, least: usize) -> Result<Option<Piece>> {
        loop {
            if self.head.is_none() {
                self.head = self.read()?;
            }
            let Some((head, unit)) = self
                .head
                .as_mut()
                .filter(|head| !head.is_gap())
                .zip(self.format.layout.unit_bytes())
            else {
                break;
            };
            let earlier = self.unfinished.available();
            match earlier {
                0 if head.buffer.size() >= least * unit => break,
                // For the pieces as they come, and then for the whole.
                0 => headroom::require(least * unit * 9 / 4)?,
                _ => {}
            }
            self.unfinished.push(head.buffer.clone());
            if self.unfinished.available() < least * unit {
                self.head = None;
                self.pad.drop_buffer();
                continue;
            }
            let (pts, distance) = self.unfinished.prev_pts();
            head.buffer =
                self.unfinished.take_buffer(self.unfinished.available()).expect("it has them");
            head.buffer.make_mut().set_pts(pts.filter(|_| distance == 0));
            let sample_bytes = self.format.layout.sample_type().bytes();
            head.position = head.position.saturating_sub((earlier / sample_bytes) as u64);
        }
        if self.head.is_none() && self.has_ended() {
            self.whole.finish(&self.format)?;
            let left = self.unfinished.available() / self.format.layout.unit_bytes().unwrap_or(1);
            if self.is_first_array(left) {
                let buffer =
                    self.unfinished.take_buffer(self.unfinished.available()).expect("it has them");
                self.only_array = Some(Piece {
                    buffer,
                    format: self.format.clone(),
                    segment: self.pad.segment(),
                    position: 0,
                });
                self.taken = left as u64;
            } else if left > 0 {
                return Err(unfinished_array(&self.pad.name(), left, least));
            }
        }
        Ok(self.head.clone())
    }

    fn is_first_array(&self, samples: usize) -> bool {
        self.taken == 0
            && !self.format.shape.is_empty()
            && samples == self.format.shape.iter().product::<usize>()
    }

    fn read(&mut self) -> Result<Option<Piece>> {
        while self.segment_seek != SegmentSeek::Held
            && let Some(buffer) = self.pad.peek_buffer()
        {
            let is_wanted = |buffer: &gst::Buffer| {
                buffer.size() > 0
                    || buffer.flags().contains(gst::BufferFlags::GAP)
                    || self.format.video.is_some()
            };
            let Some(mut buffer) = self.whole.take(buffer, &self.format)?.filter(is_wanted) else {
                self.pad.drop_buffer();
                continue;
            };
            if std::mem::take(&mut self.has_open_gap) && buffer.size() == 0 {
                buffer.make_mut().set_duration(None);
            }
            let (format, mut segment) = (self.format.clone(), self.pad.segment());
            if let Some((offset, own)) = self.loop_offset.zip(segment.downcast_mut()) {
                let base =
                    gst::ClockTime::from_nseconds((self.leaders_base + offset).max(0) as u64);
                gst::FormattedSegment::<gst::ClockTime>::set_base(own, base);
            }
            let position = self.position.advance(&buffer, &format, &segment);
            if buffer.size() == 0 {
                self.position.skip_gap();
            }
            return Ok(Some(Piece { buffer, format, segment, position }));
        }
        Ok(None)
    }

    /// That many samples of the head, or all of it.
    pub fn take(&mut self, samples: Option<usize>) -> Option<Piece> {
        let mut piece = self.head.take()?;
        match samples.zip(piece.samples()).filter(|(wanted, all)| wanted < all) {
            Some((wanted, all)) => {
                self.head = Some(piece.part(wanted..all));
                piece = piece.part(0..wanted);
            }
            None => drop(self.pad.drop_buffer()),
        }
        self.reached = piece.span().map(|span| span.end);
        if !piece.is_gap() {
            self.only_array =
                self.is_first_array(piece.samples().unwrap_or(0)).then(|| piece.clone());
            self.taken += piece.samples().unwrap_or(1) as u64;
        }
        Some(piece)
    }

    /// Moves on from the head, which may still be repeated.
    pub fn skip(&mut self) {
        if let Some(piece) = self.take(None).filter(|piece| !piece.is_gap()) {
            self.last = Some(piece);
        }
    }

    /// Passes over all that has ended by `limit`, and with `cuts` over part of a sound's buffer too.
    /// Returns whether there will be no more of that.
    pub fn skip_to(&mut self, limit: Time, cuts: bool) -> Result<bool> {
        while let Some(next) = self.peek(1)? {
            let Some(span) = next.span() else { return Ok(true) };
            match next.samples_in(limit - span.start).filter(|_| cuts && !next.is_gap()) {
                Some(count @ 1..) => drop(self.take(Some(count as usize))),
                None if span.end <= limit => self.skip(),
                _ => return Ok(true),
            }
        }
        Ok(self.has_ended() || self.reached >= Some(limit))
    }

    /// Its one frame, if that is all its stream has.
    pub fn still(&self) -> Option<Piece> {
        let has_come = self.pad.pad_flags().contains(gst::PadFlags::EOS);
        if self.format.is_bytes() {
            let has_more = self.head.is_some()
                || self.pad.peek_buffer().is_some()
                || self.unfinished.available() > 0;
            return self.only_array.clone().filter(|_| has_come && !has_more);
        }
        let has_no_rate = self.format.video.as_ref().is_some_and(|info| info.fps().numer() == 0);
        let frames = self.taken + u64::from(self.head.is_some());
        self.head.clone().or(self.last.clone()).filter(|_| has_come && has_no_rate && frames <= 1)
    }

    /// In words. The rest of a stream that cannot say might never end, so it is not counted.
    pub fn length(&self) -> String {
        let unit = self.format.layout.unit_bytes().unwrap_or(1) as u64;
        let stated =
            self.pad.peer_query_duration::<gst::format::Bytes>().map(|bytes| *bytes / unit);
        let name = self.pad.name();
        match (self.head.as_ref().and_then(Piece::samples), stated) {
            (None, _) => format!("{name} has {}", self.taken),
            (Some(_), Some(stated)) if stated > self.taken => format!("{name} has {stated}"),
            (Some(more), _) => format!("{name} has at least {}", self.taken + more as u64),
        }
    }
}
