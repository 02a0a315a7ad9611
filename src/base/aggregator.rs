//! The base of the elements that have several inputs.
//!
//! GstAggregator queues each pad's buffers and calls `aggregate` on a thread of its own. The output
//! follows the leader, the pad with the lowest number, in its caps, segment, times and metas.

use std::sync::Mutex;

use glib::translate::ToGlibPtr;
use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;
use gst_base::{AGGREGATOR_FLOW_NEED_DATA, AggregatorPad};

use super::core::Core;
use super::output::{copy_metadata, in_any_memory};
use super::pad::weight_of;
use super::pairing::{self, Feed, Piece, Step};
use super::position::{running_time, stream_time};
use super::run::{Input, Run};
use super::{Formats, Grouping, Report};
use crate::Failure;
use crate::format::{Format, caps};

/// How many of the leader's frames a live pipeline waits for the other pads. Their nearest frame
/// may be stamped up to half a frame later, and cameras deliver with some jitter.
const PATIENCE_IN_FRAMES: u64 = 2;

glib::wrapper! {
    pub struct Aggregator(ObjectSubclass<AggregatorImp>) @extends gst_base::Aggregator, gst::Element, gst::Object, @implements gst::ChildProxy;
}

#[derive(Default)]
struct Streams {
    feeds: Vec<Feed>,
    /// The leader's format when the output's was last agreed, and that.
    agreed: Option<(Format, Format)>,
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
            let mut known = std::mem::take(&mut streams.feeds);
            let feed = |pad: AggregatorPad| match known.iter().position(|feed| feed.pad == pad) {
                Some(index) => known.swap_remove(index),
                None => Feed::new(pad, Format::untyped(self.core.settings().untyped_samples())),
            };
            streams.feeds = self.pads().into_iter().map(feed).collect();
            work(&mut streams, run, report)
        })
    }

    fn with_feed(&self, pad: &AggregatorPad, work: impl FnOnce(&mut Feed, &mut Run)) {
        let _ = self.with_streams(|streams, run, _| {
            if let Some(feed) = streams.feeds.iter_mut().find(|feed| feed.pad == *pad) {
                work(feed, run);
            }
            Ok(())
        });
    }

    /// First what would match the other inputs, so that sources which can choose do so alike.
    fn input_caps(&self, pad: &AggregatorPad, filter: Option<&gst::Caps>) -> gst::Caps {
        let for_downstream =
            |filter| self.core.inputs_for(&self.obj().src_pad().peer_query_caps(None), filter);
        let is_leader = self.leader().as_ref() == Some(pad);
        let all = match is_leader {
            true => for_downstream(filter),
            false => self.core.possible(&gst::Caps::new_any(), filter),
        };
        let others = self.pads().into_iter().filter(|other| other != pad);
        let offers =
            others.map(|pad| pad.current_caps().unwrap_or_else(|| pad.peer_query_caps(None)));
        let mut matching = offers.chain((!is_leader).then(|| for_downstream(None))).fold(
            all.clone(),
            |matching, offer| {
                matching.intersect_with_mode(&alike(&offer), gst::CapsIntersectMode::First)
            },
        );
        matching.merge(all);
        matching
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

/// Caps for the same samples as `caps`, at any frame rate and in any memory.
fn alike(caps: &gst::Caps) -> gst::Caps {
    if caps.is_any() {
        return caps.clone();
    }
    let mut relaxed = gst::Caps::new_empty();
    for structure in caps.iter() {
        let mut same = gst::Structure::new_empty(structure.name());
        for field in ["format", "width", "height", "colorimetry", "rate", "channels"] {
            if let Ok(value) = structure.value(field) {
                same.set_value(field, value.clone());
            }
        }
        relaxed.merge(if same.name().starts_with("video/") {
            in_any_memory(&same)
        } else {
            same.into()
        });
    }
    relaxed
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
                if is_leader {
                    self.obj().set_latency(format.frame_time() * PATIENCE_IN_FRAMES, None);
                }
                self.with_feed(pad, |feed, _| feed.format = format);
            }
            gst::EventView::Segment(_) => self.with_feed(pad, |feed, _| feed.start_segment()),
            gst::EventView::StreamStart(_) if is_leader => {
                self.with_feed(pad, |_, run| run.reset())
            }
            gst::EventView::FlushStop(_) => self.with_feed(pad, |feed, run| {
                *feed = Feed::new(pad.clone(), feed.format.clone());
                if is_leader {
                    run.reset();
                }
            }),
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
            Duration(_) | Position(_) | Seeking(_) => {
                leader.is_some_and(|pad| pad.peer_query(query))
            }
            _ => self.parent_src_query(query),
        }
    }

    fn src_event(&self, event: gst::Event) -> bool {
        match event.view() {
            // GstAggregator applies a seek to its own segment, which must be in the same unit.
            gst::EventView::Seek(seek)
                if seek.get().3.format() != self.obj().src_pad().segment().format() =>
            {
                false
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
        let held = 3 + self.core.settings().window().earlier as u32;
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
        let leader = self.leader().ok_or(AGGREGATOR_FLOW_NEED_DATA)?;
        let input = self.with_streams(|streams, _, _| {
            Ok(streams.feeds.first().map(|feed| feed.format.clone()))
        })?;
        let input = input.ok_or(AGGREGATOR_FLOW_NEED_DATA)?;
        if input.caps.is_none() && leader.peek_buffer().is_none() {
            // A stream that ends before its first buffer can have any caps.
            return leader.is_eos().then(|| downstream.clone()).ok_or(AGGREGATOR_FLOW_NEED_DATA);
        }
        self.follow_segment(&leader.segment());
        let mut output = self
            .core
            .outputs_for(&input.caps.clone().unwrap_or_else(caps::bytes), Some(downstream));
        self.with_streams(|streams, _, _| {
            let format = (!output.is_empty()).then(|| {
                output.fixate();
                self.core.format(&output).ok()
            });
            let format = format.flatten().ok_or_else(|| {
                Failure::new(
                    gst::CoreError::Negotiation,
                    format!("The next element takes nothing that can be made from {input}. Put a converter before it"),
                )
            })?;
            streams.agreed = Some((input, format));
            Ok(output)
        })
    }

    /// A live pipeline waits for the other pads until this time and the latency have passed.
    fn next_time(&self) -> Option<gst::ClockTime> {
        let leader = self.leader()?;
        let is_timed =
            || leader.current_caps().is_some_and(|caps| !caps.can_intersect(&caps::bytes()));
        match leader.peek_buffer() {
            // Arrays have nothing that could take a late one's place.
            Some(_) if !is_timed() => None,
            Some(buffer) => running_time(&buffer, &leader.segment())
                .or(buffer.pts().map(|_| gst::ClockTime::ZERO)),
            None => leader.is_eos().then_some(gst::ClockTime::ZERO),
        }
    }

    fn aggregate(&self, is_late: bool) -> Result<gst::FlowSuccess, gst::FlowError> {
        let (pads, step) = self.with_streams(|Streams { feeds, agreed, .. }, _, _| {
            let is_stale = feeds.first().is_some_and(|leader| {
                agreed.as_ref().is_none_or(|(input, _)| *input != leader.format)
                    && leader.pad.peek_buffer().is_some()
            });
            let grouping =
                feeds.first().map(|leader| self.core.settings().grouping(&leader.format));
            let most = if let Some(Grouping::Windows(windows)) = grouping {
                Some(windows.length)
            } else {
                None
            };
            let step = (!is_stale).then(|| pairing::next_step(feeds, most, is_late)).transpose()?;
            Ok((feeds.iter().map(|feed| feed.pad.clone()).collect::<Vec<_>>(), step))
        })?;
        let (element, src) = (self.obj(), self.obj().src_pad().clone());
        match step {
            None => src.mark_reconfigure(),
            Some(Step::Wait) => {}
            Some(Step::End) => return Err(gst::FlowError::Eos),
            Some(Step::Gap(gap)) => {
                self.follow_segment(&pads[0].segment());
                // After a flush, GstAggregator holds the segment back until there is a buffer.
                if src.sticky_event::<gst::event::Segment>(0).is_none() {
                    src.push_event(gst::event::Segment::new(&pads[0].segment()));
                }
                let event = gst::event::Gap::builder(gap.pts().unwrap_or_default());
                src.push_event(event.duration(gap.duration()).build());
            }
            Some(Step::Output(pieces)) => {
                return element.finish_buffer(self.process(&pads, pieces)?);
            }
        }
        Err(AGGREGATOR_FLOW_NEED_DATA)
    }
}
