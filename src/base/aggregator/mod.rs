//! The base of the elements that have several inputs.
//!
//! GstAggregator queues each pad's buffers and calls `aggregate` on a thread of its own. The output
//! follows the leader, the pad with the lowest number, in its caps, segment, times and metas.
//!
//! | File | Job |
//! |---|---|
//! | `feed.rs`, `piece.rs` | One pad's buffers |
//! | `pairing.rs`, `follower.rs` | Which of them go together |
//! | `negotiation.rs`, `seeking.rs` | Caps and seeks |

mod feed;
mod follower;
mod negotiation;
mod pairing;
mod piece;
mod seeking;

use std::sync::{Mutex, MutexGuard, OnceLock};

use glib::translate::ToGlibPtr;
use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;
use gst_base::{AGGREGATOR_FLOW_NEED_DATA, AggregatorPad};

use self::feed::Feed;
use self::follower::PATIENCE_IN_FRAMES;
use self::pairing::{Demands, Pairing, Step};
use self::piece::{Piece, Time};
use super::CudaElementImpl;
use super::core::{Core, State};
use super::negotiation::reclaims_buffers;
use crate::failure::Failure;
use crate::format::Format;
use crate::operation::Formats;
use crate::session::processor::{Input, Work};
use crate::session::run::stream_time;

glib::wrapper! {
    pub struct Aggregator(ObjectSubclass<AggregatorImp>) @extends gst_base::Aggregator, gst::Element, gst::Object, @implements gst::ChildProxy;
}

impl Aggregator {
    pub fn core(&self) -> Core<'_> {
        self.imp().state.get().expect("each subclass has one").of(self)
    }
}

// SAFETY: a subclass's class starts as a copy of this one, so it is whole once it is set up as an element.
unsafe impl<T: CudaElementImpl + AggregatorImpl> IsSubclassable<T> for Aggregator
where
    T::Type: IsA<Self>,
{
    /// The base's methods are called directly. By way of `parent_start`, a failure would be posted twice.
    fn class_init(class: &mut glib::Class<Self>) {
        <gst::Element as IsSubclassable<T>>::class_init(class.upcast_ref_mut());
    }

    fn instance_init(instance: &mut glib::subclass::InitializingObject<T>) {
        <gst::Element as IsSubclassable<T>>::instance_init(instance);
        // SAFETY: a base's part of an instance is made before its subclass's.
        let element = unsafe { instance.as_ref() }.upcast_ref::<Self>();
        element.imp().state.get_or_init(State::new::<T::Operation>);
    }
}

#[derive(Default)]
struct Streams {
    pairing: Pairing,
    /// The leader's format when the output's was last agreed, and that.
    agreed: Option<(Format, Format)>,
    /// Set while downstream takes no output for that: how much of the leader's has been dropped.
    refused_for: Option<Time>,
    /// Whether there has been a segment seek since the last flush. A branch that loops by itself is not held up.
    is_in_segment_seek: bool,
    /// Each sink downstream sends the same seek.
    last_seek: Option<gst::Seqnum>,
    /// With their pads, the frames that went into the last output. One that is repeated is
    /// then on the device already.
    opened: Vec<(gst::Pad, Input)>,
}

#[derive(Default)]
pub struct AggregatorImp {
    state: OnceLock<State>,
    streams: Mutex<Streams>,
}

fn number_of(pad: &AggregatorPad) -> u32 {
    pad.name().trim_start_matches("sink_").parse().unwrap_or(u32::MAX)
}

impl AggregatorImp {
    /// In the order of their numbers.
    fn pads(&self) -> Vec<AggregatorPad> {
        let pads = self.obj().sink_pads().into_iter().filter_map(|pad| pad.downcast().ok());
        let mut pads: Vec<_> = pads.collect();
        pads.sort_by_key(number_of);
        pads
    }

    fn leader(&self) -> Option<AggregatorPad> {
        self.pads().into_iter().next()
    }

    /// With a feed for each pad that there is now. To be locked after the run, where both are.
    fn streams(&self) -> MutexGuard<'_, Streams> {
        let mut streams = self.streams.lock().unwrap();
        let untyped = || Format::untyped(self.obj().core().settings().untyped_samples());
        streams.pairing.set_pads(self.pads(), untyped);
        streams
    }

    fn with_feed<R>(&self, pad: &AggregatorPad, work: impl FnOnce(&mut Feed) -> R) -> Option<R> {
        self.streams().pairing.feeds.iter_mut().find(|feed| feed.pad == *pad).map(work)
    }

    fn set_input_format(&self, pad: &AggregatorPad, format: Format) {
        let frame_time = format.frame_time();
        let old = self.with_feed(pad, |feed| std::mem::replace(&mut feed.format, format.clone()));
        let has_changed =
            old.is_some_and(|old| old.caps.is_some() && !old.has_samples_like(&format));
        if let Some((_, others)) = self.pads().split_first().filter(|(leader, _)| *leader == pad) {
            self.obj().set_latency(frame_time * PATIENCE_IN_FRAMES, None);
            self.ask_to_reconfigure(if has_changed { others } else { &[] });
        }
    }

    /// Puts copies in the place of the frames that may be wanted again.
    fn give_back_buffers(&self, pad: &AggregatorPad) -> Result<(), gst::FlowError> {
        let element = self.obj();
        element.core().reporting(|report| {
            let (mut run, mut streams) = (element.core().run(), self.streams());
            streams.opened.retain(|(own, _)| own != pad);
            for kept in streams.pairing.kept_of(pad).filter(|kept| kept.format.video.is_some()) {
                kept.buffer = run.session.duplicate(report.element, &kept.buffer, &kept.format)?;
            }
            run.give_back_earlier()
        })
    }

    fn push_gap(&self, segment: &gst::Segment, gap: gst::Event) {
        let src = self.obj().src_pad().clone();
        self.follow_segment(segment);
        if src.has_current_caps() {
            // After a flush, GstAggregator holds the segment back until there is a buffer.
            if src.sticky_event::<gst::event::Segment>(0).is_none() {
                src.push_event(gst::event::Segment::new(segment));
            }
            src.push_event(gap);
        }
    }

    /// Makes the leader's segment the output's. GstAggregator sends that once after each flush.
    fn follow_segment(&self, segment: &gst::Segment) {
        if segment.format() == gst::Format::Undefined {
            return;
        }
        let (element, src) = (self.obj(), self.obj().src_pad().clone());
        let lock = element.object_lock();
        // SAFETY: a subclass may set the source pad's segment, under the lock that is held.
        unsafe {
            gst::ffi::gst_segment_copy_into(
                segment.to_glib_none().0,
                &raw mut (*src.as_ptr()).segment,
            )
        };
        drop(lock);
        if src.sticky_event::<gst::event::Segment>(0).is_some_and(|sent| sent.segment() != segment)
        {
            src.push_event(gst::event::Segment::new(segment));
        }
    }

    /// Tells the operation of any change in the pads or their formats.
    fn follow_formats(
        &self,
        pieces: &[(AggregatorPad, Option<Piece>)],
    ) -> Result<(), gst::FlowError> {
        let element = self.obj();
        let core = element.core();
        let (input, output) = self.streams().agreed.clone().expect("the pairing has checked");
        let numbers = |has_piece: bool| {
            let matching = pieces.iter().filter(|(_, piece)| piece.is_some() == has_piece);
            matching.map(|(pad, _)| number_of(pad)).collect()
        };
        let formats = Formats {
            inputs: pieces
                .iter()
                .filter_map(|(_, piece)| Some(piece.as_ref()?.format.clone()))
                .collect(),
            pads: numbers(true),
            idle_pads: numbers(false),
            windows: None,
            ..core.formats(input, output).map_err(|failure| core.fail(failure))?
        };
        if *core.run().formats() == formats {
            return Ok(());
        }
        self.streams().opened.clear();
        let refuse = |error: gst::LoggableError| {
            Failure::new(gst::CoreError::Negotiation, error.to_string())
        };
        core.set_formats(formats).map_err(|error| core.fail(refuse(error)))
    }

    /// Whichever thread calls this, the context is current for the work, and for no longer.
    fn process(
        &self,
        pieces: Vec<(AggregatorPad, Option<Piece>)>,
    ) -> Result<gst::Buffer, gst::FlowError> {
        self.follow_formats(&pieces)?;
        let given = pieces.into_iter().filter_map(|(pad, piece)| Some((pad.upcast(), piece?)));
        let ((pads, pieces), element): ((Vec<gst::Pad>, Vec<_>), _) = (given.unzip(), self.obj());
        self.follow_segment(&pieces[0].segment);
        element.core().sync_settings(&pads, stream_time(&pieces[0].buffer, &pieces[0].segment));

        element.core().reporting(|report| {
            let (mut run, mut opened) =
                (element.core().run(), std::mem::take(&mut self.streams().opened));
            let mut inputs = Vec::new();
            for (index, (pad, Piece { buffer, segment, position, .. })) in
                pads.iter().zip(pieces).enumerate()
            {
                let is_it = |(own, input): &(_, Input)| {
                    own == pad && input.buffer.as_ptr() == buffer.as_ptr()
                };
                inputs.push(match opened.iter().position(is_it) {
                    Some(known) => opened.swap_remove(known).1,
                    None => run.admit(index, buffer, position, &segment, report)?,
                });
            }
            drop(opened);
            let mut output = run.new_output(&inputs[0].buffer, report)?;
            let mut work =
                Work { current: inputs.iter_mut().collect(), pads: &pads, later: &mut [] };
            run.with_fallback(report, |session, processor| {
                let entered = session.enter()?;
                processor.process(&entered, &mut work, output.make_mut(), report)?;
                entered.leave()
            })?;
            self.streams().opened = pads.iter().cloned().zip(inputs).skip(1).collect();
            Ok(output)
        })
    }
}

#[glib::object_subclass]
impl ObjectSubclass for AggregatorImp {
    const NAME: &'static str = "GstRsCudaBaseAggregator";
    const ABSTRACT: bool = true;
    type Type = Aggregator;
    type ParentType = gst_base::Aggregator;
    type Interfaces = (gst::ChildProxy,);
}

impl ObjectImpl for AggregatorImp {}
impl GstObjectImpl for AggregatorImp {}

impl ElementImpl for AggregatorImp {
    fn request_new_pad(
        &self,
        template: &gst::PadTemplate,
        name: Option<&str>,
        caps: Option<&gst::Caps>,
    ) -> Option<gst::Pad> {
        let pad = self.parent_request_new_pad(template, name, caps)?;
        self.obj().child_added(&pad, &pad.name());
        Some(pad)
    }

    fn release_pad(&self, pad: &gst::Pad) {
        self.obj().child_removed(pad, &pad.name());
        self.parent_release_pad(pad);
    }
}

/// So that gst-launch-1.0 can set `sink_1::weight`.
impl ChildProxyImpl for AggregatorImp {
    fn children_count(&self) -> u32 {
        self.pads().len() as u32
    }

    fn child_by_index(&self, index: u32) -> Option<glib::Object> {
        self.pads().into_iter().nth(index as usize).map(Cast::upcast)
    }
}

impl AggregatorImpl for AggregatorImp {
    fn start(&self) -> Result<(), gst::ErrorMessage> {
        // A query may have made feeds while `sample-format` could still change.
        *self.streams.lock().unwrap() = Streams::default();
        self.obj().core().start()
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.streams.lock().unwrap() = Streams::default();
        self.obj().core().stop();
        Ok(())
    }

    fn sink_event(&self, pad: &AggregatorPad, event: gst::Event) -> bool {
        let is_leader = self.leader().as_ref() == Some(pad);
        match event.view() {
            gst::EventView::Caps(new) => {
                let Ok(format) = self.obj().core().format(&new.caps_owned()) else { return false };
                self.set_input_format(pad, format);
            }
            gst::EventView::Segment(_) | gst::EventView::SegmentDone(_)
                if self.holds_back(pad, &event) =>
            {
                return true;
            }
            gst::EventView::SegmentDone(_) if !is_leader => return true,
            gst::EventView::Segment(_) => drop(self.with_feed(pad, Feed::start_segment)),
            gst::EventView::Gap(gap) => {
                self.with_feed(pad, |feed| feed.has_open_gap = gap.get().1.is_none());
            }
            gst::EventView::FlushStop(_) => self.streams().pairing.flush(pad),
            _ => {}
        }
        if is_leader
            && matches!(event.type_(), gst::EventType::StreamStart | gst::EventType::FlushStop)
        {
            self.obj().core().run().reset();
        }
        self.parent_sink_event(pad, event)
    }

    fn sink_query(&self, pad: &AggregatorPad, query: &mut gst::QueryRef) -> bool {
        let element = self.obj();
        if reclaims_buffers(query) {
            let _ = self.give_back_buffers(pad);
        }
        match query.view_mut() {
            gst::QueryViewMut::Caps(asked) => {
                asked.set_result(&self.input_caps(pad, asked.filter_owned().as_ref()));
                true
            }
            gst::QueryViewMut::Context(asked) => {
                self.obj().core().answer_context(asked, &element.src_pads())
                    || self.parent_sink_query(pad, query)
            }
            _ => self.parent_sink_query(pad, query),
        }
    }

    fn src_query(&self, query: &mut gst::QueryRef) -> bool {
        use gst::QueryViewMut::{Caps, Context, Duration, Position, Scheduling, Seeking};
        let (element, leader) = (self.obj(), self.leader());
        match query.view_mut() {
            Caps(asked) => {
                let inputs = leader.map_or(gst::Caps::new_any(), |pad| pad.peer_query_caps(None));
                asked.set_result(
                    &self.obj().core().outputs_for(&inputs, asked.filter_owned().as_ref()),
                );
                true
            }
            Context(asked) => {
                self.obj().core().answer_context(asked, &element.sink_pads())
                    || self.parent_src_query(query)
            }
            Scheduling(asked) => {
                asked.add_scheduling_modes([gst::PadMode::Push]);
                true
            }
            Seeking(asked) if !self.can_seek(asked.format()) => {
                let nowhere = gst::GenericFormattedValue::new(asked.format(), -1);
                asked.set(false, nowhere, nowhere);
                true
            }
            Duration(_) | Position(_) | Seeking(_) => {
                leader.is_some_and(|pad| pad.peer_query(query))
            }
            _ => self.parent_src_query(query),
        }
    }

    fn src_event(&self, event: gst::Event) -> bool {
        match event.view() {
            gst::EventView::Seek(seek) => self.can_seek(seek.get().3.format()) && self.seek(seek),
            gst::EventView::Reconfigure(_) => {
                self.ask_to_reconfigure(&self.pads());
                true
            }
            _ => self.parent_src_event(event),
        }
    }

    fn propose_allocation(
        &self,
        pad: &AggregatorPad,
        _: Option<&gst::query::Allocation>,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        // Two in a live pad's queue, and the last one.
        let held = 3 + self.obj().core().settings().span().earlier as u32;
        self.obj().core().propose_allocation(pad.upcast_ref(), query, held);
        Ok(())
    }

    fn decide_allocation(
        &self,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        self.obj().core().decide_allocation(query, false);
        Ok(())
    }

    fn update_src_caps(&self, downstream: &gst::Caps) -> Result<gst::Caps, gst::FlowError> {
        self.output_caps(downstream)
    }

    /// A live pipeline waits for its pads until this time and the latency have passed.
    fn next_time(&self) -> Option<gst::ClockTime> {
        let deadline = self.streams.lock().unwrap().pairing.deadline()?;
        Some(gst::ClockTime::from_nseconds(deadline.max(0) as u64))
    }

    fn aggregate(&self, is_late: bool) -> Result<gst::FlowSuccess, gst::FlowError> {
        let (element, src) = (self.obj(), self.obj().src_pad().clone());
        let step = element.core().reporting(|report| {
            let Streams { pairing, agreed, .. } = &mut *self.streams();
            let (settings, leader) = (element.core().settings(), pairing.feeds.first());
            let most = leader
                .and_then(|leader| settings.windows(&leader.format))
                .map(|windows| windows.length);
            let format = agreed.as_ref().map(|(input, _)| input);
            let demands = Demands { format, most, are_alike: settings.needs_like_inputs() };
            pairing.next_step(demands, is_late, report)
        })?;
        match step {
            Step::Renegotiate => src.mark_reconfigure(),
            Step::Wait => {}
            Step::End => return Err(gst::FlowError::Eos),
            Step::Gap(segment, gap) => self.push_gap(&segment, gap),
            Step::Output(pieces) => {
                if !self.is_refused(pieces[0].1.as_ref().expect("the leader always gives one"))? {
                    return match element.finish_buffer(self.process(pieces)?) {
                        // Downstream changed its mind while the buffer was being made.
                        Err(gst::FlowError::NotNegotiated) if src.needs_reconfigure() => {
                            Ok(gst::FlowSuccess::Ok)
                        }
                        flow => flow,
                    };
                }
            }
        }
        Err(AGGREGATOR_FLOW_NEED_DATA)
    }
}
