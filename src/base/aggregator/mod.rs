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

use std::sync::Mutex;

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
use super::core::Core;
use super::position::stream_time;
use crate::elements::combine::pad::weight_of;
use crate::failure::Failure;
use crate::format::Format;
use crate::operation::output::copy_metadata;
use crate::operation::{Formats, Framing, Report};
use crate::session::run::{Input, Run};

glib::wrapper! {
    pub struct Aggregator(ObjectSubclass<AggregatorImp>) @extends gst_base::Aggregator, gst::Element, gst::Object, @implements gst::ChildProxy;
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
    /// With their pads' numbers, the frames that went into the last output. One that is repeated is
    /// then on the device already.
    opened: Vec<(u32, Input)>,
}

pub struct AggregatorImp {
    core: Core,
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

    /// Runs `work` with a feed for each pad that there is now.
    fn with_streams<R>(
        &self,
        work: impl FnOnce(&mut Streams, &mut Run, &Report) -> Result<R, Failure>,
    ) -> Result<R, gst::FlowError> {
        self.core.with_run(self.obj().upcast_ref(), |run, report| {
            let mut streams = self.streams.lock().unwrap();
            let untyped = || Format::untyped(self.core.settings().untyped_samples());
            streams.pairing.set_pads(self.pads(), untyped);
            work(&mut streams, run, report)
        })
    }

    fn with_feed(&self, pad: &AggregatorPad, work: impl FnOnce(&mut Feed)) {
        let _ = self.with_streams(|streams, _, _| {
            streams.pairing.feeds.iter_mut().find(|feed| feed.pad == *pad).map(work);
            Ok(())
        });
    }

    fn flush_pad(&self, pad: &AggregatorPad) {
        let _ = self.with_streams(|Streams { pairing, .. }, run, _| {
            let index = pairing.feeds.iter().position(|feed| feed.pad == *pad);
            index.inspect(|index| pairing.flush(*index));
            if index == Some(0) {
                run.reset();
            }
            Ok(())
        });
    }

    fn set_input_format(&self, pad: &AggregatorPad, format: Format) {
        let (frame_time, mut has_changed) = (format.frame_time(), false);
        self.with_feed(pad, |feed| {
            has_changed = feed.format.caps.is_some() && !feed.format.has_samples_like(&format);
            feed.format = format;
        });
        if let Some((_, others)) = self.pads().split_first().filter(|(leader, _)| *leader == pad) {
            self.obj().set_latency(frame_time * PATIENCE_IN_FRAMES, None);
            self.ask_to_reconfigure(if has_changed { others } else { &[] });
        }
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
        pads: &[AggregatorPad],
        pieces: &[Option<Piece>],
    ) -> Result<(), gst::FlowError> {
        let changed = self.with_streams(|streams, run, _| {
            let (input, output) = streams.agreed.clone().expect("`aggregate` has checked");
            let numbers = |has_piece: bool| {
                let matching =
                    pads.iter().zip(pieces).filter(|(_, piece)| piece.is_some() == has_piece);
                matching.map(|(pad, _)| number_of(pad)).collect()
            };
            let formats = Formats {
                inputs: pieces.iter().flatten().map(|piece| piece.format.clone()).collect(),
                pads: numbers(true),
                idle_pads: numbers(false),
                windows: None,
                ..self.core.formats(input, output)?
            };
            Ok((*run.formats() != formats).then(|| {
                streams.opened.clear();
                formats
            }))
        })?;
        let Some(formats) = changed else { return Ok(()) };
        self.core.set_formats(self.obj().upcast_ref(), formats).map_err(|error| {
            let failure = Failure::new(gst::CoreError::Negotiation, error.to_string());
            self.core.fail(self.obj().upcast_ref(), failure)
        })
    }

    fn process(
        &self,
        pads: &[AggregatorPad],
        pieces: Vec<Option<Piece>>,
    ) -> Result<gst::Buffer, gst::FlowError> {
        self.follow_formats(pads, &pieces)?;
        let given: Vec<_> =
            pads.iter().zip(pieces).filter_map(|(pad, piece)| Some((pad, piece?))).collect();
        let time = stream_time(&given[0].1.buffer, &given[0].1.segment);
        self.follow_segment(&given[0].1.segment);
        self.core.sync_settings(self.obj().upcast_ref(), time);
        let weights: Vec<_> = given.iter().map(|(pad, _)| weight_of(pad, time)).collect();

        self.with_streams(|Streams { opened, .. }, run, report| {
            let mut inputs = Vec::new();
            for (index, ((pad, piece), weight)) in given.into_iter().zip(weights).enumerate() {
                let is_it = |(number, input): &(u32, Input)| {
                    *number == number_of(pad) && input.buffer.as_ptr() == piece.buffer.as_ptr()
                };
                let mut input = match opened.iter().position(is_it) {
                    Some(known) => opened.swap_remove(known).1,
                    None => {
                        run.admit(index, piece.buffer, piece.position, &piece.segment, report)?
                    }
                };
                input.weight = weight;
                inputs.push((number_of(pad), input));
            }
            opened.clear();
            let mut output = run.new_output(&inputs[0].1, report)?;
            copy_metadata(&inputs[0].1.buffer, output.make_mut(), run.formats());
            let mut current: Vec<_> = inputs.iter_mut().map(|(_, input)| input).collect();
            run.process(&mut current, &mut [], output.make_mut(), report)?;
            *opened = inputs.split_off(1);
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

    fn with_class(class: &Self::Class) -> Self {
        Self { core: Core::new(class.type_()), streams: Mutex::default() }
    }
}

super::core::forward_properties!(AggregatorImp);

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
        self.core.start(self.obj().upcast_ref())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.streams.lock().unwrap() = Streams::default();
        self.core.stop(self.obj().upcast_ref());
        Ok(())
    }

    fn sink_event(&self, pad: &AggregatorPad, event: gst::Event) -> bool {
        let is_leader = self.leader().as_ref() == Some(pad);
        match event.view() {
            gst::EventView::Caps(new) => {
                let Ok(format) = self.core.format(&new.caps_owned()) else { return false };
                self.set_input_format(pad, format);
            }
            gst::EventView::Segment(_) | gst::EventView::SegmentDone(_)
                if self.holds_back(pad, &event) =>
            {
                return true;
            }
            gst::EventView::SegmentDone(_) if !is_leader => return true,
            gst::EventView::Segment(_) => self.with_feed(pad, Feed::start_segment),
            gst::EventView::Gap(gap) => {
                self.with_feed(pad, |feed| feed.has_open_gap = gap.get().1.is_none())
            }
            gst::EventView::StreamStart(_) if is_leader => {
                let _ = self.with_streams(|_, run, _| {
                    run.reset();
                    Ok(())
                });
            }
            gst::EventView::FlushStop(_) => self.flush_pad(pad),
            _ => {}
        }
        self.parent_sink_event(pad, event)
    }

    fn sink_query(&self, pad: &AggregatorPad, query: &mut gst::QueryRef) -> bool {
        let element = self.obj();
        match query.view_mut() {
            gst::QueryViewMut::Caps(asked) => {
                asked.set_result(&self.input_caps(pad, asked.filter_owned().as_ref()));
                true
            }
            gst::QueryViewMut::Context(asked) => {
                self.core.answer_context(element.upcast_ref(), asked, &element.src_pads())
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
                asked.set_result(&self.core.outputs_for(&inputs, asked.filter_owned().as_ref()));
                true
            }
            Context(asked) => {
                self.core.answer_context(element.upcast_ref(), asked, &element.sink_pads())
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
        let held = 3 + self.core.settings().span().earlier as u32;
        self.core.propose_allocation(self.obj().upcast_ref(), pad.upcast_ref(), query, held)
    }

    fn decide_allocation(
        &self,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        self.core.decide_allocation(self.obj().upcast_ref(), query, false);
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
        let (pads, step) = self.with_streams(|Streams { pairing, agreed, .. }, _, report| {
            let (settings, leader) = (self.core.settings(), pairing.feeds.first());
            let most = match leader.map(|leader| settings.framing(&leader.format)) {
                Some(Framing::Sliding(windows)) => Some(windows.length),
                _ => None,
            };
            let format = agreed.as_ref().map(|(input, _)| input);
            let demands = Demands { format, most, are_alike: settings.needs_like_inputs() };
            let step = pairing.next_step(demands, is_late, report)?;
            Ok((pairing.feeds.iter().map(|feed| feed.pad.clone()).collect::<Vec<_>>(), step))
        })?;
        let (element, src) = (self.obj(), self.obj().src_pad().clone());
        match step {
            Step::Renegotiate => src.mark_reconfigure(),
            Step::Wait => {}
            Step::End => return Err(gst::FlowError::Eos),
            Step::Gap(segment, gap) => self.push_gap(&segment, gap),
            Step::Output(pieces) => {
                if !self.is_refused(pieces[0].as_ref().expect("the leader always gives one"))? {
                    return match element.finish_buffer(self.process(&pads, pieces)?) {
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
