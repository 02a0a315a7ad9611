//! Seeks. GstAggregator waits for a flush on every pad and for a buffer from each, for good if need be.

use gst::prelude::*;
use gst_base::AggregatorPad;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;

use super::AggregatorImp;
use super::feed::SegmentSeek;
use super::piece::Piece;

/// While it lives, a source pad says yes to a seek and does nothing. It is a bare probe, because the
/// bindings take the event from one that drops it, and older versions of GStreamer then free it again.
struct SeekShield(gst::Pad, std::ffi::c_ulong);

impl SeekShield {
    fn new(pad: gst::Pad) -> Self {
        use gst::ffi::*;
        unsafe extern "C" fn drop_seeks(
            _: *mut GstPad,
            info: *mut GstPadProbeInfo,
            _: glib::ffi::gpointer,
        ) -> GstPadProbeReturn {
            // SAFETY: this probe is for events, so that is what its data is.
            let kind = unsafe { (*(*info).data.cast::<GstEvent>()).type_ };
            if kind == GST_EVENT_SEEK { GST_PAD_PROBE_DROP } else { GST_PAD_PROBE_OK }
        }
        let (events, nothing) = (GST_PAD_PROBE_TYPE_EVENT_UPSTREAM, std::ptr::null_mut());
        // SAFETY: the pad is alive, and the probe needs no data.
        let id =
            unsafe { gst_pad_add_probe(pad.as_ptr(), events, Some(drop_seeks), nothing, None) };
        Self(pad, id)
    }
}

impl Drop for SeekShield {
    fn drop(&mut self) {
        // SAFETY: the probe is ours, and its pad is alive.
        unsafe { gst::ffi::gst_pad_remove_probe(self.0.as_ptr(), self.1) };
    }
}

/// GStreamer's mixers say that they cannot seek, but pass a seek on. So their sources are asked too.
fn is_seekable(sink: &gst::Pad, format: gst::Format) -> bool {
    let mut query = gst::query::Seeking::new(format);
    (sink.peer_query(&mut query) && query.result().0)
        || sink.peer().is_some_and(|peer| {
            let inputs: Vec<_> = peer.iterate_internal_links().into_iter().flatten().collect();
            !inputs.is_empty() && inputs.iter().all(|input| is_seekable(input, format))
        })
}

impl AggregatorImp {
    /// The inputs that are one picture or array, which holds for all times and so needs no seek.
    fn stills(&self) -> Vec<(AggregatorPad, Piece)> {
        let streams = self.streams();
        let others = streams.pairing.feeds.iter().skip(1);
        others.filter_map(|feed| Some((feed.pad.clone(), feed.still()?))).collect()
    }

    pub(super) fn can_seek(&self, format: gst::Format) -> bool {
        let stills = self.stills();
        // GstAggregator applies a seek to its own segment, which must be in the same unit.
        format == self.obj().src_pad().segment().format()
            && self.pads().iter().all(|pad| {
                stills.iter().any(|(still, _)| still == pad)
                    || is_seekable(pad.upcast_ref(), format)
            })
    }

    pub(super) fn seek(&self, seek: &gst::event::Seek) -> bool {
        let (rate, flags, start_type, start, stop_type, stop) = seek.get();
        let mut streams = self.streams();
        if streams.last_seek.replace(seek.seqnum()) == Some(seek.seqnum()) {
            return true;
        }
        streams.is_in_segment_seek &= !flags.contains(gst::SeekFlags::FLUSH);
        streams.is_in_segment_seek |= flags.contains(gst::SeekFlags::SEGMENT);
        drop(streams);

        // A segment seek ends when every input's does, so the others must stop where the leader will.
        let is_open = flags.contains(gst::SeekFlags::SEGMENT)
            && (stop_type == gst::SeekType::None || stop.value() < 0);
        let end = self.leader().filter(|_| is_open).and_then(|leader| {
            leader
                .peer_query_duration_generic(start.format())
                .filter(|end| end.value() > start.value())
        });
        let stills = self.stills();
        let is_still = |pad: &AggregatorPad| stills.iter().any(|(still, _)| still == pad);
        let mut apart = self.pads().into_iter().skip(1).collect::<Vec<_>>();
        apart.retain(|pad| is_still(pad) || end.is_some());

        let shields: Vec<_> =
            apart.iter().filter_map(|pad| pad.peer()).map(SeekShield::new).collect();
        let mut has_sought = self.parent_src_event(seek.event().to_owned());
        drop(shields);
        if let Some(end) = end.filter(|_| has_sought) {
            let bounded =
                gst::event::Seek::builder(rate, flags, start_type, start, gst::SeekType::Set, end);
            let bounded = bounded.seqnum(seek.seqnum()).build();
            for pad in apart.iter().filter(|pad| !is_still(pad)) {
                has_sought &= pad.push_event(bounded.clone());
            }
        }
        if has_sought && flags.contains(gst::SeekFlags::FLUSH) {
            stills
                .into_iter()
                .for_each(|(pad, still)| self.flush_still(&pad, still, seek.seqnum()));
        }
        has_sought
    }

    /// Does for the pad what its source would have done, had it been able to seek.
    fn flush_still(&self, pad: &AggregatorPad, mut still: Piece, seqnum: gst::Seqnum) {
        pad.send_event(gst::event::FlushStart::builder().seqnum(seqnum).build());
        pad.send_event(gst::event::FlushStop::builder(true).seqnum(seqnum).build());
        still.buffer.make_mut().set_pts(None);
        self.with_feed(pad, |feed| match feed.format.is_bytes() {
            true => feed.only_array = Some(still),
            false => feed.last = Some(still),
        });
        pad.send_event(gst::event::Eos::new());
    }

    /// In a segment seek, keeps the event that ends a pad's segment waiting until every pad has one, so that
    /// none of them looks merely empty meanwhile. That is its segment-done event, or the segment of a later seek.
    pub(super) fn holds_back(&self, pad: &AggregatorPad, event: &gst::Event) -> bool {
        let start = pad.segment().downcast_ref::<gst::ClockTime>().and_then(|old| old.start());
        let is_new = event.type_() == gst::EventType::Segment;
        let is_in_seek = self.streams().is_in_segment_seek;
        let mut is_held = false;
        self.with_feed(pad, |feed| {
            is_held = match feed.segment_seek {
                SegmentSeek::Playing(seek) => {
                    start.is_some() && (!is_new || seek != event.seqnum())
                }
                _ => false,
            };
            feed.segment_seek = match is_held {
                true => SegmentSeek::Held,
                false if is_new && is_in_seek => SegmentSeek::Playing(event.seqnum()),
                false => SegmentSeek::None,
            };
        });
        // GstAggregator makes this a buffer in front of the event, which comes again once that has gone.
        if let Some(start) = start.filter(|_| is_held) {
            self.parent_sink_event(pad, gst::event::Gap::builder(start).build());
        }
        is_held
    }
}
