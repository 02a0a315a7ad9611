//! What both bases agree with their neighbours: caps, the CUDA context and pools.

use glib::translate::{Borrowed, from_glib_borrow};
use gst::prelude::*;

use super::core::Core;
use crate::cuda::{self, Context, DeviceInfo};
use crate::failure::Result;
use crate::format::Format;
use crate::log::CAT;
use crate::memory::{self, KINDS, Kind, SharedContext, handover, sharing};
use crate::operation::{Accepts, Formats, Output};
use crate::session::backend::{ActiveBackend, Backend};

impl Core<'_> {
    /// The device that the element runs on, or would if it started now.
    fn usable_device(&self) -> Option<&'static DeviceInfo> {
        let status = self.status();
        match status.active {
            ActiveBackend::None if status.backend != Backend::Cpu => {
                let device = DeviceInfo::get(status.device_id.unwrap_or(0)).ok();
                device.filter(|device| device.is_exclusive || Context::primary(device.id).is_ok())
            }
            _ => status.device.filter(|_| !cuda::is_forked()),
        }
    }

    /// What the first input could be for `outputs`. Settings that make no output fail at start.
    pub fn inputs_for(&self, outputs: &gst::Caps, filter: Option<&gst::Caps>) -> gst::Caps {
        let output = self.settings().output(None).unwrap_or(Output::Same);
        self.possible(&output.upstream(outputs), filter)
    }

    /// What the output could be for `inputs` on the first pad.
    pub fn outputs_for(&self, inputs: &gst::Caps, filter: Option<&gst::Caps>) -> gst::Caps {
        let settings = self.settings();
        let output = match settings.output(None) {
            Ok(Output::Same) | Err(_) => return self.possible(inputs, filter),
            Ok(output) => output,
        };
        // If the format does not suit, `formats` says why.
        let format = inputs.is_fixed().then(|| self.format(inputs).ok()).flatten();
        let exact = format.and_then(|format| settings.output(Some(&format)).ok());
        let outputs = exact.unwrap_or(output).downstream(&self.possible(inputs, None));
        self.within(Accepts::VideoAndArrays, &outputs, filter)
    }

    /// Those of `caps` that the element can take now and that pass `filter`, the usual formats first.
    pub fn possible(&self, caps: &gst::Caps, filter: Option<&gst::Caps>) -> gst::Caps {
        let settings = self.settings();
        let narrowed = settings
            .only_accepts()
            .map(|only| caps.intersect_with_mode(&only, gst::CapsIntersectMode::First));
        self.within(settings.accepts(), narrowed.as_ref().unwrap_or(caps), filter)
    }

    fn within(&self, accepts: Accepts, caps: &gst::Caps, filter: Option<&gst::Caps>) -> gst::Caps {
        let device = self.usable_device();
        let within = |kinds: Vec<&dyn Kind>| {
            let [mut usual, others] = accepts
                .caps(&kinds)
                .map(|ours| caps.intersect_with_mode(&ours, gst::CapsIntersectMode::First));
            usual.merge(others);
            filter.map_or(usual.clone(), |filter| {
                filter.intersect_with_mode(&usual, gst::CapsIntersectMode::First)
            })
        };
        let usable = KINDS.into_iter().filter(|kind| kind.is_usable(device));
        let (last_resorts, preferred): (Vec<_>, Vec<_>) =
            usable.partition(|kind| device.is_some_and(|device| kind.is_last_resort(device)));
        let mut possible = within(preferred);
        // A query without a filter does not say what the neighbour could use.
        if !last_resorts.is_empty() && (possible.is_empty() || filter.is_none()) {
            possible.merge(within(last_resorts));
        }
        possible
    }

    pub fn format(&self, caps: &gst::Caps) -> Result<Format, gst::LoggableError> {
        Format::from_caps(caps, self.settings().untyped_samples())
            .ok_or_else(|| gst::loggable_error!(CAT, "Cannot read {caps}"))
    }

    /// The formats of an element with a single input.
    pub fn formats(&self, input: Format, output: Format) -> Result<Formats> {
        let settings = self.settings();
        let wanted = settings.output(Some(&input))?;
        wanted.check(&input)?;
        let reshapes = match wanted {
            Output::Same => false,
            Output::Video(..) => output.layout != input.layout,
            Output::Arrays(_) => true,
        };
        let windows = settings.windows(&input);
        Ok(Formats { output, reshapes, windows, ..Formats::plain(input) })
    }

    /// The pipeline's context, which is ours if it has none yet. Asks the peers of `pads`.
    fn share_context(&self, pads: &[gst::Pad]) -> Option<SharedContext> {
        let device = self.usable_device()?;
        sharing::find(self.element, self.status().device_id, pads)
            .or_else(|| sharing::offer(self.element, &Context::primary(device.id).ok()?))
    }

    /// Returns whether the query was for a CUDA context, and has been given one.
    pub fn answer_context(&self, query: &mut gst::query::Context, onward: &[gst::Pad]) -> bool {
        let is_ours = query.context_type() == sharing::CONTEXT_TYPE;
        let shared = is_ours.then(|| self.share_context(onward)).flatten();
        shared.map(|shared| query.set_context(&shared.to_gst_context())).is_some()
    }

    pub fn set_formats(&self, formats: Formats) -> Result<(), gst::LoggableError> {
        let shared = formats.all().any(|format| memory::kind_of(format).shares_context());
        let shared = shared.then(|| {
            self.share_context(&[self.element.sink_pads(), self.element.src_pads()].concat())
                .ok_or_else(|| gst::loggable_error!(CAT, "No CUDA context to share"))
        });
        let shared = shared.transpose()?;
        self.reporting(|report| self.run().set_formats(formats, shared, report))
            .map_err(|_| gst::loggable_error!(CAT, "Cannot take these caps"))
    }

    /// Answers the upstream of `pad`, whose buffers the element keeps `held` of.
    pub fn propose_allocation(
        &self,
        pad: &gst::Pad,
        query: &mut gst::query::Allocation,
        held: u32,
    ) {
        if self.status().device.is_some() {
            handover::offer(query);
        }
        let (caps, wants_pool) = query.get_owned();
        let format = caps.and_then(|caps| self.format(&caps).ok());
        let Some((info, format)) = format.and_then(|format| Some((format.video.clone()?, format)))
        else {
            return;
        };
        query.add_allocation_meta::<gst_video::VideoMeta>(None);
        // A decoder does not check whose context a pool is in, and would write to it from its own.
        let theirs =
            memory::kind_of(&format).shares_context().then(|| sharing::of_peer(pad)).flatten();
        let run = self.run();
        let ours = run.session.home().and_then(|home| home.shared.as_ref());
        let suits = wants_pool && theirs.as_ref().is_none_or(|theirs| Some(theirs) == ours);
        match suits.then(|| run.session.better_pool(&format).ok().flatten()).flatten() {
            Some(offer) => {
                gst::info!(CAT, obj = pad, "Offering upstream a pool of {}", offer.description);
                query.add_allocation_pool(Some(&offer.pool), offer.size, held, 0);
                if offer.allocator.is_some() {
                    query.add_allocation_param(
                        offer.allocator.as_ref(),
                        gst::AllocationParams::default(),
                    );
                }
            }
            None if held > 0 => {
                query.add_allocation_pool(None::<&gst::BufferPool>, info.size() as u32, held, 0)
            }
            None => {}
        }
    }

    /// Keeps downstream's pool only if the base can use one, and for video that gains nothing from ours.
    pub fn decide_allocation(&self, query: &mut gst::query::Allocation, can_use_pool: bool) {
        let has_pool = query.allocation_pools().next().is_some_and(|(pool, ..)| pool.is_some());
        let mut run = self.run();
        run.processor.hands_over = run.session.device().is_some() && handover::is_offered(query);
        let output = &run.formats().output;
        let is_welcome = output.video.is_some()
            && !run.processor.hands_over
            && !memory::kind_of(output).has_better_pool(run.session.home());
        if can_use_pool && has_pool && is_welcome {
            return gst::info!(CAT, obj = self.element, "Output comes from downstream's pool");
        }
        while query.allocation_pools().next().is_some() {
            query.remove_nth_allocation_pool(0);
        }
    }
}

/// Whether upstream will wait for its buffers to come back. A V4L2 decoder asks for that before new caps, with
/// an allocation query that wants no pool. A `tee` sends the same at any time, so no frame may be lost.
pub fn reclaims_buffers(query: &gst::QueryRef) -> bool {
    match query.view() {
        gst::QueryView::Allocation(query) => !query.get().1,
        view => matches!(view, gst::QueryView::Drain(_)),
    }
}

/// Whether the pool that `buffer` is from would run dry if that many were kept. nvvidconv's has a fixed size,
/// whatever the allocation query asks for.
pub fn would_starve(buffer: &gst::BufferRef, kept: usize) -> bool {
    // SAFETY: a buffer holds a reference to its pool, if it has one. nvvidconv leaves its pool floating, so
    // a reference of our own would take over nvvidconv's.
    let pool: Borrowed<Option<gst::BufferPool>> =
        unsafe { from_glib_borrow((*buffer.as_ptr()).pool) };
    let most =
        Option::as_ref(&pool).filter(|_| kept > 0).and_then(|pool| Some(pool.config().params()?.3));
    most.is_some_and(|most| (1..=kept).contains(&(most as usize)))
}
