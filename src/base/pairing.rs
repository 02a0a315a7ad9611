//! Chooses, from an aggregator's pads, the buffers that make one output.
//!
//! The pad with the lowest number leads: each of its frames makes one output, and every other pad
//! gives its frame that is nearest in running time. Between audio or arrays, all give the same
//! number of samples instead.
//!
//! GstAggregator calls only when every pad has a buffer queued, or when a live pipeline cannot wait
//! any longer. So a buffer that may be wanted again is left in its pad's queue.

use gst::prelude::*;
use gst_base::AggregatorPad;
use gst_base::prelude::*;

use super::arrays::WholeSamples;
use super::position::{Position, running_time};
use crate::Failure;
use crate::format::Format;

/// Audio's timestamps may be out by this much without any sample being lost, as in GStreamer's mixer.
const LEAST_SLIP: gst::ClockTime = gst::ClockTime::from_mseconds(40);

/// A frame, or some whole samples.
#[derive(Clone)]
pub struct Piece {
    pub buffer: gst::Buffer,
    /// A frame that is repeated may be older than its pad's caps and segment.
    pub format: Format,
    pub segment: gst::Segment,
    /// The samples before it.
    pub position: u64,
}

impl Piece {
    fn time(&self) -> Option<gst::ClockTime> {
        running_time(&self.buffer, &self.segment)
    }

    /// GstAggregator turns a gap event into such a buffer.
    fn is_gap(&self) -> bool {
        self.buffer.size() == 0 && self.buffer.flags().contains(gst::BufferFlags::GAP)
    }

    /// For each channel. `None` for video.
    fn samples(&self) -> Option<usize> {
        Some(self.buffer.size() / self.format.layout.unit_bytes()?)
    }

    fn part(&self, samples: std::ops::Range<usize>) -> Self {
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

/// One pad's stream.
pub struct Feed {
    pub pad: AggregatorPad,
    pub format: Format,
    whole: WholeSamples,
    position: Position,
    /// What is left of the buffer at the head of the pad's queue.
    head: Option<Piece>,
    /// The last frame to have left the queue.
    last: Option<Piece>,
    /// How many samples of each channel have been paired.
    paired: u64,
    /// By how many samples this pad's clock was ahead of the leader's when they first paired.
    skew: Option<i64>,
    /// Whether a stall or a hole has put it out of step with that.
    has_slipped: bool,
}

/// What one pad can give to an output.
enum Offer {
    /// Something better may be on its way.
    NotYet,
    Nothing,
    /// Nothing, for that many samples.
    NothingFor(usize),
    /// The head, which is used up as far as it goes into the output.
    Head,
    Frame(Box<Piece>),
}

impl From<Option<Piece>> for Offer {
    fn from(frame: Option<Piece>) -> Self {
        frame.map_or(Self::Nothing, |frame| Self::Frame(Box::new(frame)))
    }
}

pub enum Step {
    Wait,
    End,
    Gap(gst::Buffer),
    /// For each pad. The first is always there.
    Output(Vec<Option<Piece>>),
}

impl Feed {
    pub fn new(pad: AggregatorPad, format: Format) -> Self {
        let (whole, position) = Default::default();
        Self {
            pad,
            format,
            whole,
            position,
            head: None,
            last: None,
            paired: 0,
            skew: None,
            has_slipped: false,
        }
    }

    pub fn start_segment(&mut self) {
        self.position = Position::default();
    }

    fn peek(&mut self) -> Result<Option<&Piece>, Failure> {
        while self.head.is_none() {
            let Some(buffer) = self.pad.peek_buffer() else {
                if self.pad.is_eos() {
                    self.whole.finish(&self.format)?;
                }
                break;
            };
            let is_wanted = |buffer: &gst::Buffer| {
                buffer.size() > 0
                    || buffer.flags().contains(gst::BufferFlags::GAP)
                    || self.format.video.is_some()
            };
            match self.whole.take(buffer, &self.format)?.filter(is_wanted) {
                Some(buffer) => {
                    let (format, segment) = (self.format.clone(), self.pad.segment());
                    let position = self.position.advance(&buffer, &format, &segment);
                    self.head = Some(Piece { buffer, format, segment, position });
                }
                None => drop(self.pad.drop_buffer()),
            }
        }
        Ok(self.head.as_ref())
    }

    fn pop(&mut self) -> Option<Piece> {
        self.pad.drop_buffer();
        self.head.take()
    }

    /// That many samples of the head, or all of it.
    fn take(&mut self, samples: Option<usize>) -> Option<Piece> {
        let head = self.head.as_ref()?;
        self.paired += samples.unwrap_or(0) as u64;
        match samples.zip(head.samples()).filter(|(wanted, all)| wanted < all) {
            Some((wanted, all)) => {
                let first = head.part(0..wanted);
                self.head = Some(head.part(wanted..all));
                Some(first)
            }
            None => self.pop(),
        }
    }

    fn offer_samples(&mut self, is_late: bool) -> Result<Offer, Failure> {
        while self.peek()?.is_some_and(Piece::is_gap) {
            self.pop();
        }
        Ok(match &self.head {
            Some(_) => Offer::Head,
            None if is_late || self.pad.is_eos() => Offer::Nothing,
            None => Offer::NotYet,
        })
    }

    /// As `offer_samples`, but samples that were late or lost do not put all later ones out of step.
    fn offer_sound(&mut self, lead: &Piece, is_late: bool) -> Result<Offer, Failure> {
        loop {
            let offer = self.offer_samples(is_late)?;
            let times = self.head.as_ref().and_then(Piece::time).zip(lead.time());
            let Some(((own, leaders), rate)) = times.zip(lead.format.rate) else {
                return Ok(offer);
            };
            let ahead =
                ((own.seconds_f64() - leaders.seconds_f64()) * f64::from(rate)).round() as i64;
            let slip = ahead - *self.skew.get_or_insert(ahead);
            self.has_slipped |=
                slip.unsigned_abs() > u64::from(rate) * LEAST_SLIP.mseconds() / 1000;
            self.has_slipped &= slip != 0;
            match slip {
                _ if !self.has_slipped => return Ok(offer),
                1.. => return Ok(Offer::NothingFor(slip as usize)),
                _ => drop(self.take(Some(-slip as usize))),
            }
        }
    }

    /// The frame nearest to `time`. Without timestamps, frames pair in order.
    fn offer_frame(
        &mut self,
        time: Option<gst::ClockTime>,
        is_late: bool,
    ) -> Result<Offer, Failure> {
        while let Some(next) = self.peek()?.cloned() {
            match next.time().zip(time) {
                Some((later, time)) if later > time => {
                    let age = |last: &Piece| Some(time.saturating_sub(last.time()?));
                    let is_nearer =
                        self.last.as_ref().and_then(age).is_none_or(|age| later - time < age);
                    let nearest =
                        if is_nearer && !next.is_gap() { Some(next) } else { self.last.clone() };
                    return Ok(nearest.into());
                }
                _ if next.is_gap() => drop(self.pop()),
                // A frame before its segment has a timestamp but no running time.
                None if time.is_none() || next.buffer.pts().is_none() => return Ok(Offer::Head),
                _ => self.last = self.pop(),
            }
        }
        // Within half a frame of `time`, the next cannot be nearer.
        let is_nearest = |last: &Piece| {
            let half = last.buffer.duration().unwrap_or_default() / 2;
            last.time().zip(time).is_some_and(|(last, time)| time <= last + half)
        };
        let is_settled = is_late || self.pad.is_eos() || self.last.as_ref().is_some_and(is_nearest);
        Ok(if is_settled { self.last.clone().into() } else { Offer::NotYet })
    }

    /// In words. The rest of a stream that cannot say might never end, so it is not counted.
    fn length(&self) -> String {
        let unit = self.format.layout.unit_bytes().unwrap_or(1) as u64;
        let stated =
            self.pad.peer_query_duration::<gst::format::Bytes>().map(|bytes| *bytes / unit);
        let name = self.pad.name();
        match (self.head.as_ref().and_then(Piece::samples), stated) {
            (None, _) => format!("{name} has {}", self.paired),
            (Some(_), Some(stated)) if stated > self.paired => format!("{name} has {stated}"),
            (Some(more), _) => format!("{name} has at least {}", self.paired + more as u64),
        }
    }
}

fn unlike_lengths(leader: &Feed, other: &Feed) -> Failure {
    Failure::bad_buffer(format!(
        "The arrays differ in length: {} samples, but {}. Check the files and sample-format",
        leader.length(),
        other.length()
    ))
}

/// `feeds` are in the order of their numbers. An output has at most `most` samples of each channel.
/// `is_late` is set when a live pipeline cannot wait.
pub fn next_step(feeds: &mut [Feed], most: Option<usize>, is_late: bool) -> Result<Step, Failure> {
    let Some((leader, others)) = feeds.split_first_mut() else { return Ok(Step::Wait) };
    let Some(lead) = leader.peek()?.cloned() else {
        if !leader.pad.is_eos() {
            return Ok(Step::Wait);
        }
        for other in
            others.iter_mut().filter(|other| other.format.is_bytes() && leader.format.is_bytes())
        {
            match other.offer_samples(is_late)? {
                Offer::Head => return Err(unlike_lengths(leader, other)),
                Offer::NotYet => return Ok(Step::Wait),
                _ => {}
            }
        }
        return Ok(Step::End);
    };
    if lead.is_gap() {
        leader.pop();
        return Ok(Step::Gap(lead.buffer));
    }

    let (mut samples, mut offers) =
        (lead.samples().map(|all| all.min(most.unwrap_or(all))), Vec::new());
    for other in others.iter_mut() {
        let by_sample = samples.is_some() && other.format.video.is_none();
        let are_arrays = lead.format.is_bytes() && other.format.is_bytes();
        let offer = match by_sample {
            true if are_arrays => other.offer_samples(false)?,
            true => other.offer_sound(&lead, is_late)?,
            false => other.offer_frame(lead.time(), is_late)?,
        };
        match offer {
            Offer::NotYet => return Ok(Step::Wait),
            Offer::Nothing if are_arrays => return Err(unlike_lengths(leader, other)),
            Offer::NothingFor(count) => samples = samples.min(Some(count)),
            Offer::Head if by_sample => {
                samples = samples.min(other.head.as_ref().and_then(Piece::samples))
            }
            _ => {}
        }
        offers.push((offer, by_sample));
    }
    let piece = |(other, (offer, by_sample)): (&mut Feed, (Offer, bool))| match offer {
        Offer::Head if by_sample => other.take(samples),
        Offer::Head => {
            other.last = other.pop();
            other.last.clone()
        }
        Offer::Frame(frame) => Some(*frame),
        _ => None,
    };
    let rest = others.iter_mut().zip(offers).map(piece);
    Ok(Step::Output([leader.take(samples)].into_iter().chain(rest).collect()))
}
