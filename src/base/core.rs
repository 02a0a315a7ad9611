//! The part of an element that does not depend on how many pads it has.

use std::sync::{Arc, Mutex};

use gst::prelude::*;

use super::Element;
use crate::cuda::{self, Context, DeviceInfo};
use crate::failure::Failure;
use crate::format::Format;
use crate::log::CAT;
use crate::memory::{self, Home, KINDS, Kind, SharedContext, handover, sharing};
use crate::operation::controls::Controls;
use crate::operation::properties::get;
use crate::operation::{Accepts, Formats, Framing, Negotiation, Output, Readings, Report};
use crate::session::backend::{ActiveBackend, Backend};
use crate::session::run::Run;

/// Hands the properties of a base, which has a field `core`, to its [`Core`].
macro_rules! forward_properties {
    ($base:ty) => {
        impl ObjectImpl for $base {
            fn properties() -> &'static [glib::ParamSpec] {
                use once_cell::sync::Lazy;
                static PROPERTIES: Lazy<Vec<glib::ParamSpec>> =
                    Lazy::new(crate::session::backend::param_specs);
                &PROPERTIES
            }

            fn set_property(&self, _: usize, value: &glib::Value, spec: &glib::ParamSpec) {
                self.core.set_property(spec, value);
            }

            fn property(&self, _: usize, spec: &glib::ParamSpec) -> glib::Value {
                self.core.property(spec)
            }

            fn dispatch_properties_changed(&self, specs: &[glib::ParamSpec]) {
                self.core.commit_settings(self.obj().upcast_ref(), specs);
                self.parent_dispatch_properties_changed(specs);
            }
        }

        impl GstObjectImpl for $base {}
    };
}
pub(super) use forward_properties;

/// What properties and queries need. Never locked for long.
#[derive(Clone, Copy, Default)]
struct Status {
    backend: Backend,
    device_id: Option<u32>,
    active: ActiveBackend,
    /// Set while running on the GPU.
    device: Option<&'static DeviceInfo>,
    /// After an error, a failure to clean up follows from it and is not reported.
    has_failed: bool,
}

pub struct Core {
    controls: Box<dyn Controls>,
    status: Mutex<Status>,
    readings: Mutex<Readings>,
    /// Locked for the whole of a buffer, by the streaming thread alone.
    run: Mutex<Option<Run>>,
}

impl Core {
    pub fn new(class: glib::Type) -> Self {
        Self {
            controls: (Element::of(class).controls)(),
            status: Mutex::default(),
            readings: Mutex::default(),
            run: Mutex::default(),
        }
    }

    fn status(&self) -> Status {
        *self.status.lock().unwrap()
    }

    pub fn has_failed(&self) -> bool {
        self.status().has_failed
    }

    pub fn settings(&self) -> Arc<dyn Negotiation> {
        self.controls.committed()
    }

    pub fn set_property(&self, spec: &glib::ParamSpec, value: &glib::Value) {
        match spec.name() {
            "backend" => self.status.lock().unwrap().backend = get(value),
            "cuda-device-id" => {
                self.status.lock().unwrap().device_id = get::<i32>(value).try_into().ok()
            }
            _ => self.controls.set(spec, value),
        }
    }

    pub fn property(&self, spec: &glib::ParamSpec) -> glib::Value {
        match spec.name() {
            "backend" => self.status().backend.to_value(),
            "active-backend" => self.status().active.to_value(),
            "cuda-device-id" => self.status().device_id.map_or(-1, |id| id as i32).to_value(),
            name if !spec.flags().contains(glib::ParamFlags::WRITABLE) => self
                .readings
                .lock()
                .unwrap()
                .get(name)
                .map_or_else(|| spec.default_value().clone(), ToValue::to_value),
            _ => self.controls.get(spec),
        }
    }

    pub fn commit_settings(&self, element: &gst::Element, announced: &[glib::ParamSpec]) {
        self.controls.commit_if_whole(element.upcast_ref(), announced);
    }

    /// Brings animated properties to the stream time of the buffer that is next.
    pub fn sync_settings(&self, element: &gst::Element, time: Option<gst::ClockTime>) {
        if let Some(time) = time {
            // It fails when a control source has no value for this time, which leaves the old one.
            let _ = element.sync_values(time);
        }
        // A `g_object_set` that notified nothing may have kept the one before it from being committed.
        self.commit_settings(element, &[]);
    }

    /// Runs `work` on the running state, and then posts what it had to say or why it failed.
    pub fn with_run<R>(
        &self,
        element: &gst::Element,
        work: impl FnOnce(&mut Run, &Report) -> Result<R, Failure>,
    ) -> Result<R, gst::FlowError> {
        let report = Report::new(element);
        let (result, device) = {
            let mut run = self.run.lock().unwrap();
            let run = run.as_mut().ok_or(gst::FlowError::Flushing)?;
            (work(run, &report), run.device())
        };
        self.set_active(
            element,
            if device.is_some() { ActiveBackend::Cuda } else { ActiveBackend::Cpu },
            device,
        );
        self.readings.lock().unwrap().append(&mut report.readings.borrow_mut());
        report.send();
        result.map_err(|failure| self.fail(element, failure))
    }

    pub fn fail(&self, element: &gst::Element, failure: Failure) -> gst::FlowError {
        if failure.is_exit {
            return gst::FlowError::Flushing;
        }
        self.status.lock().unwrap().has_failed = true;
        element.post_error_message(failure.into_error_message());
        gst::FlowError::Error
    }

    fn set_active(
        &self,
        element: &gst::Element,
        active: ActiveBackend,
        device: Option<&'static DeviceInfo>,
    ) {
        let mut status = self.status.lock().unwrap();
        status.device = device;
        if std::mem::replace(&mut status.active, active) != active {
            drop(status);
            element.notify("active-backend");
        }
    }

    pub fn start(&self, element: &gst::Element) -> Result<(), gst::ErrorMessage> {
        self.commit_settings(element, &[]);
        self.settings().output(None).map_err(Failure::into_error_message)?;
        let Status { backend, device_id, .. } = self.status();
        let untyped = Format::untyped(self.settings().untyped_samples());
        let report = Report::new(element);
        let home = || starting_home(element, device_id);
        let run = Run::start(self.controls.start(), untyped, backend, device_id, home, &report);
        report.send();
        *self.run.lock().unwrap() = Some(run.map_err(Failure::into_error_message)?);
        self.status.lock().unwrap().has_failed = false;
        // This publishes `active-backend`.
        let _ = self.with_run(element, |_, _| Ok(()));
        Ok(())
    }

    pub fn stop(&self, element: &gst::Element) {
        cuda::take_cleanup_error();
        let run = self.run.lock().unwrap().take();
        drop(run);
        self.readings.lock().unwrap().clear();
        if let Some(error) = cuda::take_cleanup_error().filter(|_| !self.has_failed()) {
            let _ = self.fail(element, error.into());
        }
        self.set_active(element, ActiveBackend::None, None);
    }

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
        self.within(self.settings().accepts(), caps, filter)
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

    /// For a single input.
    pub fn formats(&self, input: Format, output: Format) -> Result<Formats, Failure> {
        let settings = self.settings();
        let wanted = settings.output(Some(&input))?;
        wanted.check(&input)?;
        let reshapes = match wanted {
            Output::Same => false,
            Output::Video(..) => output.layout != input.layout,
            Output::Arrays(_) => true,
        };
        let windows = match settings.framing(&input) {
            Framing::Sliding(windows) => Some(windows),
            _ => None,
        };
        Ok(Formats { output, reshapes, windows, ..Formats::plain(input) })
    }

    /// The pipeline's context, which is ours if it has none yet. Asks the peers of `pads`.
    fn share_context(&self, element: &gst::Element, pads: &[gst::Pad]) -> Option<SharedContext> {
        let device = self.usable_device()?;
        sharing::find(element, self.status().device_id, pads)
            .or_else(|| sharing::offer(element, &Context::primary(device.id).ok()?))
    }

    /// Returns whether the query was for a CUDA context, and has been given one.
    pub fn answer_context(
        &self,
        element: &gst::Element,
        query: &mut gst::query::Context,
        onward: &[gst::Pad],
    ) -> bool {
        let is_ours = query.context_type() == sharing::CONTEXT_TYPE;
        let shared = is_ours.then(|| self.share_context(element, onward)).flatten();
        shared.map(|shared| query.set_context(&shared.to_gst_context())).is_some()
    }

    pub fn set_formats(
        &self,
        element: &gst::Element,
        formats: Formats,
    ) -> Result<(), gst::LoggableError> {
        let shared = formats.all().any(|format| memory::kind_of(format).shares_context());
        let shared = shared.then(|| {
            self.share_context(element, &[element.sink_pads(), element.src_pads()].concat())
                .ok_or_else(|| gst::loggable_error!(CAT, "No CUDA context to share"))
        });
        let shared = shared.transpose()?;
        self.with_run(element, |run, report| run.set_formats(formats, shared, report))
            .map_err(|_| gst::loggable_error!(CAT, "Cannot take these caps"))
    }

    /// Answers the upstream of `pad`, whose buffers the element keeps `held` of.
    pub fn propose_allocation(
        &self,
        element: &gst::Element,
        pad: &gst::Pad,
        query: &mut gst::query::Allocation,
        held: u32,
    ) -> Result<(), gst::LoggableError> {
        if self.status().device.is_some() {
            handover::offer(query);
        }
        let (caps, wants_pool) = query.get_owned();
        let format = caps.and_then(|caps| self.format(&caps).ok());
        let Some((info, format)) = format.and_then(|format| Some((format.video.clone()?, format)))
        else {
            return Ok(());
        };
        query.add_allocation_meta::<gst_video::VideoMeta>(None);
        // A decoder does not check whose context a pool is in, and would write to it from its own.
        let theirs =
            memory::kind_of(&format).shares_context().then(|| sharing::of_peer(pad)).flatten();
        let offer = self.with_run(element, |run, _| {
            let ours = run.session().home().and_then(|home| home.shared.as_ref());
            let suits = wants_pool && theirs.as_ref().is_none_or(|theirs| Some(theirs) == ours);
            Ok(if suits { run.session().better_pool(&format).ok().flatten() } else { None })
        });
        match offer.map_err(|_| gst::loggable_error!(CAT, "Not started"))? {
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
        Ok(())
    }

    /// Keeps downstream's pool only if the base can use one, and for video that gains nothing from ours.
    pub fn decide_allocation(
        &self,
        element: &gst::Element,
        query: &mut gst::query::Allocation,
        can_use_pool: bool,
    ) {
        let has_pool = query.allocation_pools().next().is_some_and(|(pool, ..)| pool.is_some());
        let is_welcome = self.with_run(element, |run, _| {
            run.hands_over = run.device().is_some() && handover::is_offered(query);
            let output = &run.formats().output;
            Ok(output.video.is_some()
                && !run.hands_over
                && !memory::kind_of(output).has_better_pool(run.session().home()))
        });
        if can_use_pool && has_pool && is_welcome == Ok(true) {
            return gst::info!(CAT, obj = element, "Output comes from downstream's pool");
        }
        while query.allocation_pools().next().is_some() {
            query.remove_nth_allocation_pool(0);
        }
    }
}

/// The primary context of the wanted device, or else of the pipeline's.
fn starting_home(element: &gst::Element, device_id: Option<u32>) -> cuda::Result<Home> {
    let pipeline =
        sharing::find(element, device_id, &[element.src_pads(), element.sink_pads()].concat());
    let device = DeviceInfo::get(
        device_id.or(pipeline.as_ref().map(SharedContext::device_id)).unwrap_or(0),
    )?;
    // Such a device has no room for a second context.
    match pipeline.filter(|_| device.is_exclusive) {
        Some(shared) => Home::shared(shared),
        None => Home::primary(device.id),
    }
}
