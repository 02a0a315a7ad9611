//! Chooses, from an aggregator's pads, the buffers that make one output.
//!
//! The pad with the lowest number leads: each of its frames makes one output, and every other pad
//! gives its frame that is nearest in running time. Between audio or arrays, all give the same
//! number of samples instead. Where the leader has nothing, the others must still move on, since
//! they may share a source with it or with another branch.

use std::ops::Range;

use gst::prelude::*;
use gst_base::AggregatorPad;
use gst_base::prelude::*;

use super::feed::{Feed, SegmentSeek};
use super::follower::{Follower, Offer};
use super::piece::{MILLISECOND, Piece, Time, base_of, span_of};
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::operation::Report;

/// The other pads may lag this far behind the end of the leader's frame, for the next frame to take up.
const SLACK: Time = 40 * MILLISECOND;
/// How much longer than the latency a live leader may be silent before it is taken to have stalled.
const GRACE: Time = 500 * MILLISECOND;

pub enum Step {
    Wait,
    /// The leader's next buffer is not in the format that the output's was agreed for.
    Renegotiate,
    End,
    /// A gap event, and the leader's segment.
    Gap(gst::Segment, gst::Event),
    /// For each pad. The first is always there.
    Output(Vec<(AggregatorPad, Option<Piece>)>),
}

/// What the operation asks of its inputs.
pub struct Demands<'a> {
    /// The leader's format, if an output has been agreed for one.
    pub format: Option<&'a Format>,
    /// Samples of each channel in one output.
    pub most: Option<usize>,
    pub are_alike: bool,
}

#[derive(Default)]
pub struct Pairing {
    /// In the order of their pads' numbers.
    pub feeds: Vec<Feed>,
    /// One for each feed. The leader's is not used.
    followers: Vec<Follower>,
    /// Set while the leader's head has made its output, and waits for the others to come this far.
    catch_up_to: Option<Time>,
    /// How far gaps have gone out for a leader that has stalled.
    covered: Option<Time>,
    /// The clock's running time when the leader last had something. One that lags is not dead.
    heard_at: Option<Time>,
}

fn unlike_lengths(leader: &Feed, other: &Feed) -> Failure {
    Failure::bad_buffer(format!(
        "The arrays differ in length: {} samples, but {}. Check the files and sample-format",
        leader.length(),
        other.length()
    ))
}

fn are_arrays(leader: &Feed, other: &Feed) -> bool {
    leader.format.is_bytes() && other.format.is_bytes()
}

fn has_smaller_arrays(feed: &Feed, samples: usize) -> bool {
    !feed.format.shape.is_empty() && feed.format.shape.iter().product::<usize>() < samples
}

impl Pairing {
    /// Keeps a feed for each of `pads`. A new one has the format `untyped` until its caps come.
    pub fn set_pads(&mut self, pads: Vec<AggregatorPad>, untyped: impl Fn() -> Format) {
        if self.feeds.first().map(|leader| &leader.pad) != pads.first() {
            self.catch_up_to = None;
        }
        let mut known: Vec<_> = self.feeds.drain(..).zip(self.followers.drain(..)).collect();
        let input = |pad: AggregatorPad| match known.iter().position(|(feed, _)| feed.pad == pad) {
            Some(index) => known.swap_remove(index),
            None => (Feed::new(pad, untyped()), Follower::default()),
        };
        (self.feeds, self.followers) = pads.into_iter().map(input).unzip();
    }

    /// Forgets all but its format.
    pub fn flush(&mut self, pad: &AggregatorPad) {
        let Some(index) = self.feeds.iter().position(|feed| feed.pad == *pad) else { return };
        self.feeds[index] = Feed::new(pad.clone(), self.feeds[index].format.clone());
        self.followers[index] = Follower::default();
        if index == 0 {
            (self.catch_up_to, self.covered, self.heard_at) = (None, None, None);
        }
    }

    /// What has left the pad's queue, and may yet be repeated.
    pub fn kept_of(&mut self, pad: &AggregatorPad) -> impl Iterator<Item = &mut Piece> {
        let inputs =
            self.feeds.iter_mut().zip(&mut self.followers).filter(|(feed, _)| feed.pad == *pad);
        inputs.flat_map(|(feed, follower)| feed.last.iter_mut().chain(&mut follower.alike))
    }

    /// The running time after which, with the latency, a live pipeline is to wait no longer.
    pub fn deadline(&self) -> Option<Time> {
        let leader = self.feeds.first().filter(|feed| feed.segment_seek != SegmentSeek::Held)?;
        match leader.pad.peek_buffer() {
            // Arrays have nothing that could take a late one's place.
            Some(_) if leader.format.is_bytes() => None,
            Some(buffer) => Some(span_of(&buffer, &leader.pad.segment())?.start),
            None if leader.pad.is_eos() => Some(0),
            None => Some(self.oldest_waiting()?.1.start.max(self.heard_at.unwrap_or(0) + GRACE)),
        }
    }

    /// The pad whose buffer has waited longest for a leader that has none.
    fn oldest_waiting(&self) -> Option<(usize, Range<Time>)> {
        let waiting = |(index, other): (usize, &Feed)| {
            let can_skip = !other.has_ended() && !are_arrays(&self.feeds[0], other);
            let buffer = other.pad.peek_buffer().filter(|_| can_skip)?;
            Some((index, span_of(&buffer, &other.pad.segment())?))
        };
        self.feeds.iter().enumerate().skip(1).filter_map(waiting).min_by_key(|(_, span)| span.start)
    }

    /// `is_late` is set when the deadline has passed.
    pub fn next_step(&mut self, demands: Demands, is_late: bool, report: &Report) -> Result<Step> {
        if self.feeds.is_empty() || self.catch_up_to.is_some() {
            return self.catch_up(is_late).map(|()| Step::Wait);
        }
        // Where any of them has a shape, an output is whole arrays.
        let arrays = self.feeds.iter().filter(|feed| are_arrays(&self.feeds[0], feed));
        let shape = arrays.map(|feed| &feed.format.shape).find(|shape| !shape.is_empty());
        let least = shape.map_or(1, |shape| shape.iter().product());

        let leader = &mut self.feeds[0];
        let Some(lead) = leader.peek(least)? else {
            return match leader.segment_seek {
                SegmentSeek::Held => self.end_segment().map(|()| Step::Wait),
                _ if leader.pad.is_eos() => self.end(),
                _ if is_late => self.bridge_stall(report),
                _ => Ok(Step::Wait),
            };
        };
        if demands.format != Some(&lead.format) {
            return Ok(Step::Renegotiate);
        }
        let now = report.element.current_running_time();
        (self.heard_at, self.covered) = (now.map(|now| now.nseconds() as Time), None);
        let base = base_of(&lead.segment);
        self.feeds[1..].iter_mut().for_each(|other| other.leaders_base = base);
        let (step, slack) = if lead.is_gap() {
            self.followers.iter_mut().for_each(Follower::realign);
            let gap = gst::event::Gap::builder(lead.buffer.pts().unwrap_or_default());
            (Step::Gap(lead.segment.clone(), gap.duration(lead.buffer.duration()).build()), 0)
        } else {
            let Some(pieces) = self.pair(&lead, least, &demands, is_late)? else {
                return Ok(Step::Wait);
            };
            let others = self.feeds.iter().zip(&mut self.followers).zip(&pieces).skip(1);
            for ((feed, follower), given) in others.filter(|_| demands.are_alike) {
                if follower.note(feed, pieces[0].as_ref().unwrap_or(&lead), given.as_ref()) {
                    let (pad, format) = (feed.pad.name(), &lead.format);
                    let text =
                        format!("{pad} is left out until it is like the first input, {format}");
                    report.warn(gst::CoreError::Negotiation, &text);
                }
            }
            let pieces = self.feeds.iter().map(|feed| feed.pad.clone()).zip(pieces).collect();
            if lead.samples().is_some() {
                return Ok(Step::Output(pieces));
            }
            (Step::Output(pieces), SLACK)
        };
        self.catch_up_to = Some(lead.span().map_or(Time::MIN, |span| span.end - slack));
        self.catch_up(is_late).map(|()| step)
    }

    /// Lets the leader's frame or gap go, once the others have passed over what it lasts for.
    fn catch_up(&mut self, is_late: bool) -> Result<()> {
        let Some(limit) = self.catch_up_to else { return Ok(()) };
        let (mut have_all, is_sound) = (true, self.feeds[0].format.rate.is_some());
        for other in self.feeds[1..].iter_mut().filter(|_| limit > Time::MIN) {
            have_all &= other.skip_to(limit, is_sound)?;
        }
        if have_all || is_late {
            self.feeds[0].take(None);
            self.catch_up_to = None;
        }
        Ok(())
    }

    /// `None` while a pad may have something better to give. The leader's samples are used up, but
    /// not its frame.
    fn pair(
        &mut self,
        lead: &Piece,
        least: usize,
        demands: &Demands,
        is_late: bool,
    ) -> Result<Option<Vec<Option<Piece>>>> {
        let (leader, others) = self.feeds.split_first_mut().expect("the lead is from it");
        let mut samples = lead.samples().map(|all| all.min(demands.most.unwrap_or(all)));
        let mut offers = Vec::new();
        for (other, follower) in others.iter_mut().zip(&mut self.followers[1..]) {
            let offer = match samples.is_some() && other.format.video.is_none() {
                true if are_arrays(leader, other) => Follower::offer_array(other, lead, least)?,
                true => follower.offer_sound(other, lead, least, is_late)?,
                false => follower.offer_frame(other, lead, is_late)?,
            };
            match offer {
                Offer::NotYet => return Ok(None),
                Offer::Nothing if are_arrays(leader, other) => {
                    return Err(unlike_lengths(leader, other));
                }
                Offer::Head if demands.are_alike && has_smaller_arrays(other, least) => {
                    return Err(Failure::bad_buffer(format!(
                        "The inputs must be alike, but the first is {}, and {} has several of {}. Only a single array can be repeated",
                        lead.format,
                        other.pad.name(),
                        other.format
                    )));
                }
                Offer::NothingFor(count) => samples = samples.min(Some(count)),
                Offer::Head => samples = samples.min(other.head.as_ref().and_then(Piece::samples)),
                _ => {}
            }
            offers.push(offer);
        }
        let samples = samples.map(|samples| (samples / least).max(1) * least);
        let piece = |((other, follower), offer): ((&mut Feed, &mut Follower), Offer)| match offer {
            Offer::Repeats => follower.repeat(other, samples?),
            Offer::Head => other.take(samples),
            Offer::Frame(frame) => Some(*frame),
            _ => None,
        };
        let first = if samples.is_some() { leader.take(samples) } else { Some(lead.clone()) };
        Ok(Some(
            [first]
                .into_iter()
                .chain(others.iter_mut().zip(&mut self.followers[1..]).zip(offers).map(piece))
                .collect(),
        ))
    }

    /// Passes over one buffer that a live leader has come too late for, and tells downstream of the hole.
    fn bridge_stall(&mut self, report: &Report) -> Result<Step> {
        let Some((index, waiting)) = self.oldest_waiting() else { return Ok(Step::Wait) };
        if self.heard_at.is_some() && self.covered.is_none() {
            let text = "The first input has stalled, so there is no output until it goes on";
            report.warn(gst::ResourceError::Read, text);
        }
        self.feeds[index].peek(1)?;
        self.feeds[index].skip();
        self.followers[index].realign();

        let from = self.covered.max(self.feeds[0].reached).filter(|from| *from < waiting.start);
        self.covered = self.covered.max(Some(waiting.start));
        let segment = self.feeds[0].pad.segment();
        let stamp = |time: Time| {
            let time = gst::ClockTime::from_nseconds(time.try_into().ok()?);
            segment.downcast_ref::<gst::ClockTime>()?.position_from_running_time(time)
        };
        let Some((from, to)) = from.and_then(stamp).zip(stamp(waiting.start)) else {
            return Ok(Step::Wait);
        };
        let gap = gst::event::Gap::builder(from).duration(to.checked_sub(from));
        Ok(Step::Gap(segment, gap.build()))
    }

    /// Lets every pad go on past the end of a segment seek, once all have come to it.
    fn end_segment(&mut self) -> Result<()> {
        for other in &mut self.feeds[1..] {
            while other.peek(1)?.is_some() {
                other.take(None);
            }
        }
        if !self.feeds.iter().all(Feed::has_ended) {
            return Ok(());
        }
        let leaders_base = base_of(&self.feeds[0].pad.segment());
        for index in 0..self.feeds.len() {
            let Feed { pad, segment_seek: SegmentSeek::Held, loop_offset, .. } = &self.feeds[index]
            else {
                continue;
            };
            let offset = loop_offset.unwrap_or(base_of(&pad.segment()) - leaders_base);
            pad.drop_buffer();
            self.flush(&pad.clone());
            self.feeds[index].loop_offset = (index > 0).then_some(offset);
        }
        Ok(())
    }

    fn end(&mut self) -> Result<Step> {
        let (leader, others) = self.feeds.split_first_mut().expect("the leader has ended");
        for other in others.iter_mut().filter(|other| are_arrays(leader, other)) {
            while other.peek(1)?.is_some_and(|next| next.is_gap()) {
                other.take(None);
            }
            match other.head {
                Some(_) => return Err(unlike_lengths(leader, other)),
                None if !other.has_ended() => return Ok(Step::Wait),
                None => {}
            }
        }
        Ok(Step::End)
    }
}
