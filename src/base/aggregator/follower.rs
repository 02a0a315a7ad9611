//! What a pad other than the leader gives to each output.

use super::feed::Feed;
use super::piece::{MILLISECOND, Piece, Time};
use crate::failure::Result;

/// How many of the leader's frames a live pipeline waits for the other pads. Their nearest frame
/// may be stamped up to half a frame later, and cameras deliver with some jitter. No frame is taken
/// from further ahead, so that two branches of a `tee` need no long queues.
pub const PATIENCE_IN_FRAMES: u64 = 2;
/// How long the pads may take to follow a change of format, which must get through their queues.
pub const TIME_TO_RENEGOTIATE: Time = 3000 * MILLISECOND;
/// Audio's timestamps may drift by this much without any sample being lost, as in GStreamer's mixer.
const DRIFT: Time = 40 * MILLISECOND;
/// Sounds that start this close together start together. Matroska rounds its times as much.
const ROUNDING: Time = MILLISECOND;

pub enum Offer {
    /// Something better may be on its way.
    NotYet,
    Nothing,
    /// Nothing, for that many samples.
    NothingFor(usize),
    /// The head's samples, which are used up as far as they go into the output.
    Head,
    Frame(Box<Piece>),
    /// The stream was a single array, which serves for each of the leader's.
    Repeats,
}

impl From<Option<Piece>> for Offer {
    fn from(frame: Option<Piece>) -> Self {
        frame.map_or(Self::Nothing, |frame| Self::Frame(Box::new(frame)))
    }
}

/// How a pad keeps in step with the leader.
pub struct Follower {
    /// How far apart their sounds' times may be before samples are left out.
    tolerance: Time,
    /// The last piece that it gave in the leader's format.
    pub alike: Option<Piece>,
    /// For how long its format has been another since.
    unlike_for: Time,
    /// Kept, since the same buffer need not be uploaded again.
    repeated: Option<Piece>,
}

impl Default for Follower {
    fn default() -> Self {
        Self { tolerance: ROUNDING, alike: None, unlike_for: 0, repeated: None }
    }
}

impl Follower {
    /// After a gap, only the timestamps tell which samples go together.
    pub fn realign(&mut self) {
        self.tolerance = 0;
    }

    /// After each output of an operation that needs inputs like the leader. Returns whether this pad has
    /// just been left out for not being so.
    pub fn note(&mut self, feed: &Feed, lead: &Piece, given: Option<&Piece>) -> bool {
        let is_unlike = self.alike.is_some() && !feed.format.has_samples_like(&lead.format);
        self.unlike_for = if is_unlike { self.unlike_for + lead.share_of_wait() } else { 0 };
        if let Some(given) = given.filter(|given| given.is_like(lead)) {
            self.alike = Some(given.clone());
        }
        is_unlike && given.is_none() && self.unlike_for == lead.share_of_wait()
    }

    /// Inputs that were alike may change a few buffers apart. Meanwhile, only what is like the leader will do.
    fn suits(&self, piece: &Piece, lead: &Piece) -> bool {
        let is_changing = self.alike.is_some() && self.unlike_for < TIME_TO_RENEGOTIATE;
        !piece.is_gap() && (!is_changing || piece.is_like(lead))
    }

    /// Copies of the feed's one array, which make that many samples.
    pub fn repeat(&mut self, feed: &Feed, samples: usize) -> Option<Piece> {
        if self.repeated.as_ref().is_none_or(|known| known.samples() != Some(samples)) {
            let array = feed.only_array.as_ref()?;
            let bytes = array.buffer.map_readable().ok()?.repeat(samples / array.samples()?);
            self.repeated = Some(Piece { buffer: gst::Buffer::from_slice(bytes), ..array.clone() });
        }
        self.repeated.clone()
    }

    /// Arrays pair in order, and are left out only during a gap.
    pub fn offer_array(feed: &mut Feed, lead: &Piece, least: usize) -> Result<Offer> {
        while let Some(next) = feed.peek(least)? {
            match next.span().zip(lead.span()) {
                _ if !next.is_gap() => return Ok(Offer::Head),
                Some((gap, own)) if gap.end > own.start.midpoint(own.end) => {
                    return Ok(Offer::NothingFor(usize::MAX));
                }
                _ => drop(feed.take(None)),
            }
        }
        let divides = |array: &Piece| array.samples().is_some_and(|own| least.is_multiple_of(own));
        Ok(match feed.has_ended() {
            true if feed.only_array.as_ref().is_some_and(divides) => Offer::Repeats,
            true => Offer::Nothing,
            false => Offer::NotYet,
        })
    }

    /// Sound pairs in order too, but samples that start late or were lost put no others out of step.
    pub fn offer_sound(
        &mut self,
        feed: &mut Feed,
        lead: &Piece,
        least: usize,
        is_late: bool,
    ) -> Result<Offer> {
        while let Some(next) = feed.peek(least)? {
            let spans = next.span().zip(lead.span());
            if !self.suits(&next, lead) {
                self.realign();
                match spans.and_then(|(own, leaders)| lead.samples_in(own.end - leaders.start)) {
                    Some(count @ 1..) => return Ok(Offer::NothingFor(count as usize)),
                    _ => drop(feed.take(None)),
                }
                continue;
            }
            let ahead = spans.and_then(|(own, leaders)| lead.samples_in(own.start - leaders.start));
            match ahead.filter(|ahead| Some(ahead.abs()) > lead.samples_in(self.tolerance)) {
                None => {
                    self.tolerance = DRIFT;
                    return Ok(Offer::Head);
                }
                Some(ahead) => {
                    self.realign();
                    if ahead > 0 {
                        return Ok(Offer::NothingFor(ahead as usize));
                    }
                    feed.take(Some(-ahead as usize));
                }
            }
        }
        Ok(if is_late || feed.has_ended() { Offer::Nothing } else { Offer::NotYet })
    }

    /// The frame nearest in time. Without timestamps, frames pair in order.
    pub fn offer_frame(&self, feed: &mut Feed, lead: &Piece, is_late: bool) -> Result<Offer> {
        loop {
            let next = feed.peek(1)?;
            let (nearest, is_settled) = self.nearest(feed, lead);
            let is_done = match (&next, next.as_ref().and_then(Piece::span).zip(lead.span())) {
                (None, _) if is_settled || is_late || feed.has_ended() => true,
                (None, _) => return Ok(Offer::NotYet),
                // What outlasts the leader's frame will be wanted again, and keeps its place in the queue.
                (_, Some((own, leaders))) => {
                    own.start > leaders.start || (is_settled && own.end > leaders.end)
                }
                (Some(next), None) if next.is_gap() => false,
                (Some(next), None) => {
                    feed.skip();
                    let frame = Some(next.clone()).filter(|next| self.suits(next, lead));
                    return Ok(frame.or(nearest).into());
                }
            };
            if is_done {
                // An input that has ended will never change, so the operation may as well refuse it.
                return Ok(nearest.or(feed.last.clone().filter(|_| feed.has_ended())).into());
            }
            feed.skip();
        }
    }

    /// Of the frames at hand, and whether none that is still to come can be nearer.
    fn nearest(&self, feed: &Feed, lead: &Piece) -> (Option<Piece>, bool) {
        let time = lead.span().map(|span| span.start);
        let ahead = |piece: &Piece| Some(piece.span()?.start - time?);
        let frame_time = lead.format.frame_time().nseconds() as Time;
        // An input starts at the leader's frame that is nearest to its first.
        let reach = match feed.last {
            Some(_) => frame_time * PATIENCE_IN_FRAMES as Time,
            None => frame_time / 2,
        };
        let head =
            feed.head.as_ref().filter(|head| ahead(head).is_some_and(|ahead| ahead <= reach));
        let distance = |piece: &Piece| ahead(piece).map_or(Time::MAX, Time::abs);
        let nearest = [feed.last.as_ref(), self.alike.as_ref(), head]
            .into_iter()
            .flatten()
            .filter(|piece| self.suits(piece, lead))
            .min_by_key(|piece| distance(piece));
        let known_until = feed.head.as_ref().and_then(Piece::span).map(|span| span.end);
        let is_settled = (known_until.or(feed.reached).zip(time))
            .is_some_and(|(end, time)| end - time >= nearest.map_or(reach, distance).min(reach));
        (nearest.cloned(), is_settled)
    }
}
