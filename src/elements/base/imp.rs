//! The virtual methods of the shared BaseTransform.

use std::sync::{Arc, Mutex};

use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::base_transform::{InputBuffer, PrepareOutputBufferSuccess};
use gst_base::subclass::prelude::*;
use once_cell::sync::{Lazy, OnceCell};

use super::backend::{self, ActiveBackend, Backend};
use super::cuda_memory::{CONTEXT_TYPE, GstCuda, SharedContext};
use super::output::{Placement, Pool};
use super::position::stream_time;
use super::run::Run;
use super::{Failure, Format, Notice, Operation, format, sharing};
use crate::cuda::{self, Context};
use crate::elements::CAT;
use crate::elements::properties::get;

/// What properties and queries need. Never locked for long.
#[derive(Clone, Default)]
struct Status {
    backend: Backend,
    device_id: Option<u32>,
    active: ActiveBackend,
    /// Set while running on the GPU.
    primary: Option<Context>,
    /// Set while CUDA memory is negotiated.
    shared: Option<SharedContext>,
    is_video: bool,
    /// After an error, a failure to clean up follows from it and is not reported.
    has_failed: bool,
}

#[derive(Default)]
pub struct Base {
    pub(super) operation: OnceCell<Arc<dyn Operation>>,
    status: Mutex<Status>,
    /// Locked for the whole of a buffer, by the streaming thread alone.
    run: Mutex<Option<Run>>,
}

impl Base {
    fn operation(&self) -> &Arc<dyn Operation> {
        self.operation.get().expect("elements set their operation when constructed")
    }

    fn commit_settings(&self, announced: &[glib::ParamSpec]) {
        if let Some(operation) = self.operation.get() {
            operation.commit_if_whole(self.obj().upcast_ref(), announced);
        }
    }

    fn status(&self) -> Status {
        self.status.lock().unwrap().clone()
    }

    fn with_run<R>(&self, work: impl FnOnce(&mut Run) -> R) -> Option<R> {
        self.run.lock().unwrap().as_mut().map(work)
    }

    fn report(&self, failure: Failure) -> gst::FlowError {
        if failure.is_exit {
            return gst::FlowError::Flushing;
        }
        self.status.lock().unwrap().has_failed = true;
        self.post_error_message(failure.into_error_message());
        gst::FlowError::Error
    }

    fn post(&self, notice: Notice) {
        match notice {
            Notice::Warning(text) => {
                gst::element_imp_warning!(self, gst::ResourceError::Settings, ("{text}"))
            }
            Notice::Element(structure) => {
                let _ = self.obj().post_message(
                    gst::message::Element::builder(structure).src(&*self.obj()).build(),
                );
            }
        }
    }

    fn set_active(&self, active: ActiveBackend, primary: Option<Context>) {
        let mut status = self.status.lock().unwrap();
        *status = Status {
            backend: status.backend,
            device_id: status.device_id,
            active,
            primary,
            ..Status::default()
        };
        drop(status);
        self.obj().notify("active-backend");
    }

    /// The primary context that the element runs in, or would if it started now.
    fn usable_gpu(&self) -> Option<Context> {
        let status = self.status();
        match status.active {
            ActiveBackend::None if status.backend != Backend::Cpu => {
                Context::primary(status.device_id.unwrap_or(0)).ok()
            }
            _ => status.primary.filter(|_| !cuda::is_forked()),
        }
    }

    /// The pipeline's context, which is ours if it has none yet. Asks the peers of `pads`.
    fn share_context(&self, pads: &[&gst::Pad]) -> Option<SharedContext> {
        let primary = self.usable_gpu()?;
        let element = self.obj();
        sharing::find(element.upcast_ref(), self.status().device_id, pads)
            .or_else(|| sharing::offer(element.upcast_ref(), &primary))
    }

    fn start_gpu(&self, run: &mut Run) -> cuda::Result<Context> {
        let element = self.obj();
        let pipeline_device = || {
            let pads = [element.src_pad(), element.sink_pad()];
            sharing::find(element.upcast_ref(), None, &pads).map(|shared| shared.device_id())
        };
        let primary =
            Context::primary(self.status().device_id.or_else(pipeline_device).unwrap_or(0))?;
        run.start_gpu(primary.clone())?;
        gst::info!(
            CAT,
            imp = self,
            "Running on device {}, {}",
            primary.device().id,
            primary.device().name
        );
        Ok(primary)
    }

    /// The context to run in, or `None` for the CPU.
    fn choose_backend(&self, run: &mut Run) -> Result<Option<Context>, Failure> {
        let has_cpu = self.operation().runs_on_cpu();
        match self.status().backend {
            Backend::Cpu if has_cpu => Ok(None),
            Backend::Cpu => Err(Failure::settings(
                "This element has no CPU back end. Set backend to auto or cuda",
            )),
            backend => match self.start_gpu(run) {
                Ok(primary) => Ok(Some(primary)),
                // A wrong device number is a mistake to put right, not a machine without a GPU.
                Err(error @ cuda::Error::NoSuchDevice { .. }) => Err(error.into()),
                Err(error) if backend == Backend::Auto && has_cpu => {
                    gst::element_imp_warning!(
                        self,
                        gst::LibraryError::Init,
                        ("Running on the CPU. {error}")
                    );
                    Ok(None)
                }
                Err(error) => Err(error.into()),
            },
        }
    }

    /// The kind of pool that beats an ordinary one, if there is any.
    fn own_placement(&self) -> Option<Placement> {
        let status = self.status();
        let pinned = status.primary.filter(|primary| primary.device().can_pin);
        status
            .shared
            .map(Placement::Device)
            .or(pinned.map(|primary| Placement::Host(Some(primary))))
    }
}

#[glib::object_subclass]
impl ObjectSubclass for Base {
    const NAME: &'static str = "GstRsCudaBaseTransform";
    const ABSTRACT: bool = true;
    type Type = super::Base;
    type ParentType = gst_base::BaseTransform;
}

impl ObjectImpl for Base {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: Lazy<Vec<glib::ParamSpec>> = Lazy::new(backend::param_specs);
        &PROPERTIES
    }

    fn set_property(&self, _: usize, value: &glib::Value, spec: &glib::ParamSpec) {
        let mut status = self.status.lock().unwrap();
        match spec.name() {
            "backend" => status.backend = get(value),
            "cuda-device-id" => status.device_id = get::<i32>(value).try_into().ok(),
            name => unreachable!("{name} is not writable"),
        }
    }

    fn property(&self, _: usize, spec: &glib::ParamSpec) -> glib::Value {
        let status = self.status();
        match spec.name() {
            "backend" => status.backend.to_value(),
            "active-backend" => status.active.to_value(),
            "cuda-device-id" => status.device_id.map_or(-1, |id| id as i32).to_value(),
            name => unreachable!("{name} is not a property"),
        }
    }

    fn dispatch_properties_changed(&self, specs: &[glib::ParamSpec]) {
        self.commit_settings(specs);
        self.parent_dispatch_properties_changed(specs);
    }

    fn constructed(&self) {
        self.parent_constructed();
        self.obj().set_qos(true);
    }
}

impl GstObjectImpl for Base {}
impl ElementImpl for Base {}

impl BaseTransformImpl for Base {
    const MODE: gst_base::subclass::BaseTransformMode =
        gst_base::subclass::BaseTransformMode::NeverInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let operation = self.operation();
        self.commit_settings(&[]);
        let mut run =
            Run::new(operation.clone().start(), Format::untyped(operation.untyped_samples()));
        let primary = self.choose_backend(&mut run).map_err(Failure::into_error_message)?;
        *self.run.lock().unwrap() = Some(run);
        self.set_active(
            if primary.is_some() { ActiveBackend::Cuda } else { ActiveBackend::Cpu },
            primary,
        );
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        cuda::take_cleanup_error();
        let run = self.run.lock().unwrap().take();
        drop(run);
        if let Some(error) = cuda::take_cleanup_error().filter(|_| !self.status().has_failed) {
            let _ = self.report(error.into());
        }
        self.set_active(ActiveBackend::None, None);
        Ok(())
    }

    fn transform_caps(
        &self,
        _: gst::PadDirection,
        caps: &gst::Caps,
        filter: Option<&gst::Caps>,
    ) -> Option<gst::Caps> {
        let has_cuda_memory =
            self.usable_gpu().is_some_and(|primary| GstCuda::get(&primary).is_some());
        let mut possible = format::video_caps(self.operation().accepts_rgb(), has_cuda_memory);
        possible.merge(format::array_caps());
        let caps = caps.intersect_with_mode(&possible, gst::CapsIntersectMode::First);
        Some(match filter {
            Some(filter) => filter.intersect_with_mode(&caps, gst::CapsIntersectMode::First),
            None => caps,
        })
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        let format = Format::from_caps(caps, self.operation().untyped_samples())
            .ok_or_else(|| gst::loggable_error!(CAT, "Cannot read {caps}"))?;
        let element = self.obj();
        let shared = format
            .is_cuda_memory
            .then(|| self.share_context(&[element.sink_pad(), element.src_pad()]));
        let shared = shared
            .map(|shared| {
                shared.ok_or_else(|| gst::loggable_error!(CAT, "No CUDA context to share"))
            })
            .transpose()?;
        let mut status = self.status.lock().unwrap();
        (status.shared, status.is_video) = (shared, format.video.is_some());
        drop(status);
        self.with_run(|run| run.set_format(caps, format));
        Ok(())
    }

    fn query(&self, direction: gst::PadDirection, query: &mut gst::QueryRef) -> bool {
        match query.view_mut() {
            // Pulled ranges could split samples and come in any order.
            gst::QueryViewMut::Scheduling(scheduling) => {
                scheduling.add_scheduling_modes([gst::PadMode::Push]);
                return true;
            }
            gst::QueryViewMut::Context(asked) if asked.context_type() == CONTEXT_TYPE => {
                let element = self.obj();
                let onward = if direction == gst::PadDirection::Sink {
                    element.src_pad()
                } else {
                    element.sink_pad()
                };
                if let Some(shared) = self.share_context(&[onward]) {
                    asked.set_context(&shared.to_gst_context());
                    return true;
                }
            }
            _ => {}
        }
        BaseTransformImplExt::parent_query(self, direction, query)
    }

    fn propose_allocation(
        &self,
        _: Option<&gst::query::Allocation>,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        let (caps, wants_pool) = query.get_owned();
        let Some(info) = caps.as_ref().and_then(|caps| gst_video::VideoInfo::from_caps(caps).ok())
        else {
            return Ok(());
        };
        query.add_allocation_meta::<gst_video::VideoMeta>(None);
        if let (Some(placement), Some(primary), true) =
            (self.own_placement(), self.usable_gpu(), wants_pool)
        {
            let offer = Pool::new(&placement, GstCuda::get(&primary), caps.as_ref(), info.size())
                .map_err(|failure| gst::loggable_error!(CAT, "{}", failure.message()))?;
            query.add_allocation_pool(Some(&offer.pool), offer.size, 0, 0);
            if offer.allocator.is_some() {
                query.add_allocation_param(
                    offer.allocator.as_ref(),
                    gst::AllocationParams::default(),
                );
            }
        }
        Ok(())
    }

    /// Keeps downstream's pool only for video that gains nothing from one of ours.
    fn decide_allocation(
        &self,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        let has_pool = query.allocation_pools().next().is_some_and(|(pool, ..)| pool.is_some());
        if !has_pool || !self.status().is_video || self.own_placement().is_some() {
            while query.allocation_pools().next().is_some() {
                query.remove_nth_allocation_pool(0);
            }
        }
        self.parent_decide_allocation(query)
    }

    fn prepare_output_buffer(
        &self,
        input: InputBuffer,
    ) -> Result<PrepareOutputBufferSuccess, gst::FlowError> {
        if self.obj().buffer_pool().is_some() {
            return self.parent_prepare_output_buffer(input);
        }
        let input: &gst::BufferRef = match input {
            InputBuffer::Readable(buffer) => buffer,
            InputBuffer::Writable(buffer) => buffer,
        };
        let shared = self.status().shared;
        let output =
            self.with_run(|run| run.new_output(input, shared)).ok_or(gst::FlowError::Flushing)?;
        let mut output = output.map_err(|failure| self.report(failure))?;
        self.parent_copy_metadata(input, output.make_mut()).map_err(|_| gst::FlowError::Error)?;
        Ok(PrepareOutputBufferSuccess::Buffer(output))
    }

    /// Nothing moves or changes size, so every meta still holds. GStreamer has already left out
    /// those that describe memory.
    fn transform_meta<'a>(
        &self,
        _: &mut gst::BufferRef,
        _: gst::MetaRef<'a, gst::Meta>,
        _: &'a gst::BufferRef,
    ) -> bool {
        true
    }

    fn before_transform(&self, input: &gst::BufferRef) {
        if let Some(time) = stream_time(input, &self.obj().segment()) {
            // It fails when a control source has no value for this time, which leaves the old one.
            let _ = self.obj().sync_values(time);
        }
        // In case a call that changed nothing held the last commit up.
        self.commit_settings(&[]);
    }

    fn submit_input_buffer(
        &self,
        is_discont: bool,
        input: gst::Buffer,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        let element = self.obj();
        let pad = element.sink_pad();
        if pad.has_current_caps() {
            return self.parent_submit_input_buffer(is_discont, input);
        }
        if !pad.pad_template_caps().can_intersect(&format::array_caps()) {
            return Err(self.report(Failure::new(
                gst::CoreError::Negotiation,
                "A buffer came without caps. Put a decoder or rawvideoparse before this element",
            )));
        }
        // BaseTransform would refuse a buffer without caps, so this queues it in its place.
        // SAFETY: `queued_buf` is for this method to set, under the stream lock that is held, and
        // `generate_output` has taken the last one.
        unsafe {
            (*element.upcast_ref::<gst_base::BaseTransform>().as_ptr()).queued_buf =
                glib::translate::IntoGlibPtr::into_glib_ptr(input)
        };
        Ok(gst::FlowSuccess::Ok)
    }

    fn transform(
        &self,
        input: &gst::Buffer,
        output: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        let (segment, mut notices) = (self.obj().segment(), Vec::new());
        let result = self.with_run(|run| run.transform(input, output, &segment, &mut notices));
        notices.into_iter().for_each(|notice| self.post(notice));
        result.ok_or(gst::FlowError::Flushing)?.map_err(|failure| self.report(failure))?;
        Ok(gst::FlowSuccess::Ok)
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        match event.view() {
            gst::EventView::Segment(_) => self.with_run(Run::start_segment),
            gst::EventView::FlushStop(_) | gst::EventView::StreamStart(_) => {
                self.with_run(Run::flush)
            }
            _ => None,
        };
        self.parent_sink_event(event)
    }

    fn src_event(&self, event: gst::Event) -> bool {
        // A late frame may be dropped, but audio and arrays would lose data.
        if event.type_() == gst::EventType::Qos && !self.status().is_video {
            return self.obj().sink_pad().push_event(event);
        }
        self.parent_src_event(event)
    }
}
