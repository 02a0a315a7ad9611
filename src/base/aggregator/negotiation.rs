//! The caps of an aggregator's pads.

use gst::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;
use gst_base::{AGGREGATOR_FLOW_NEED_DATA, AggregatorPad};

use super::AggregatorImp;
use super::follower::TIME_TO_RENEGOTIATE;
use super::piece::Piece;
use crate::failure::Failure;
use crate::format::{Format, caps};
use crate::log::CAT;
use crate::operation::output::in_any_memory;

impl AggregatorImp {
    fn inputs_for_downstream(&self, filter: Option<&gst::Caps>) -> gst::Caps {
        self.obj().core().inputs_for(&self.obj().src_pad().peer_query_caps(None), filter)
    }

    /// First what would match downstream and the other inputs, so that sources which can choose do so alike.
    pub(super) fn input_caps(&self, pad: &AggregatorPad, filter: Option<&gst::Caps>) -> gst::Caps {
        let narrowed = |caps: gst::Caps, offer: gst::Caps| {
            caps.intersect_with_mode(&alike(&offer), gst::CapsIntersectMode::First)
        };
        let (mut for_downstream, all) = if self.leader().as_ref() == Some(pad) {
            (self.inputs_for_downstream(filter), gst::Caps::new_empty())
        } else {
            let all = self.obj().core().possible(&gst::Caps::new_any(), filter);
            (narrowed(all.clone(), self.inputs_for_downstream(None)), all)
        };
        let others = self.pads().into_iter().filter(|other| other != pad);
        let offers =
            others.map(|pad| pad.current_caps().unwrap_or_else(|| pad.peer_query_caps(None)));
        let mut matching = offers.fold(for_downstream.clone(), narrowed);
        for_downstream.merge(all);
        matching.merge(for_downstream);
        matching
    }

    /// GstAggregator keeps such a request to itself, since most aggregators can scale. We cannot.
    pub(super) fn ask_to_reconfigure(&self, pads: &[AggregatorPad]) {
        for pad in pads {
            pad.push_event(gst::event::Reconfigure::new());
        }
    }

    pub(super) fn output_caps(&self, downstream: &gst::Caps) -> Result<gst::Caps, gst::FlowError> {
        let (leader, src) = (self.leader(), self.obj().src_pad().clone());
        let input = self.streams().pairing.feeds.first().map(|feed| feed.format.clone());
        let (leader, input) = leader.zip(input).ok_or(AGGREGATOR_FLOW_NEED_DATA)?;
        if input.caps.is_none() && leader.peek_buffer().is_none() {
            // A stream that ends before its first buffer can have any caps.
            return leader.is_eos().then(|| downstream.clone()).ok_or(AGGREGATOR_FLOW_NEED_DATA);
        }
        self.follow_segment(&leader.segment());
        // `downstream` answers the whole template, but nvvidconv goes by the first kind of memory that it is asked about.
        let outputs =
            self.obj().core().outputs_for(&input.caps.clone().unwrap_or_else(caps::bytes), None);
        let wanted = src.peer_query_caps(Some(&outputs));
        let mut caps = wanted.intersect_with_mode(&outputs, gst::CapsIntersectMode::First);
        let output = (!caps.is_empty()).then(|| {
            caps.fixate();
            self.obj().core().format(&caps).ok()
        });
        if let Some(output) = output.flatten() {
            let mut streams = self.streams();
            (streams.agreed, streams.refused_for) = (Some((input, output)), None);
            return Ok(caps);
        }

        // Downstream has changed its mind. If the source can follow, what it has made so far must get out of the way.
        let can_follow =
            !leader.peer_query_caps(Some(&self.inputs_for_downstream(None))).is_empty();
        let current = src.current_caps().filter(|_| can_follow);
        let is_still_taken = current.as_ref().is_some_and(|caps| src.peer_query_accept_caps(caps));
        self.obj().core().reporting(|_| {
            let streams = &mut *self.streams();
            let (caps, (agreed_for, _)) =
                current.zip(streams.agreed.as_mut()).ok_or_else(|| unwanted(&input))?;
            if !(is_still_taken && *agreed_for == input) {
                streams.refused_for.get_or_insert(0);
            }
            *agreed_for = input;
            Ok(caps)
        })
    }

    /// Whether downstream no longer takes what would be made from `lead`.
    pub(super) fn is_refused(&self, lead: &Piece) -> Result<bool, gst::FlowError> {
        let refused_for = self.streams().refused_for.as_mut().map(|time| {
            *time += lead.share_of_wait();
            *time
        });
        match refused_for {
            Some(TIME_TO_RENEGOTIATE..) => {
                return Err(self.obj().core().fail(unwanted(&lead.format)));
            }
            Some(_) => gst::warning!(CAT, imp = self, "Dropping a buffer in the old format"),
            None => {}
        }
        Ok(refused_for.is_some())
    }
}

fn unwanted(input: &Format) -> Failure {
    Failure::new(
        gst::CoreError::Negotiation,
        format!(
            "The next element takes nothing that can be made from {input}. Put a converter before it"
        ),
    )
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
