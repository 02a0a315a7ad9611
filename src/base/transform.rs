//! The base of the elements that have one input.
//!
//! A buffer waits in `generate_output` until the later frames that the operation wants have come. Then
//! it goes the usual way of a BaseTransform, through `prepare_output_buffer` and `transform`.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use glib::translate::IntoGlibPtr;
use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::base_transform::{
    GenerateOutputSuccess, InputBuffer, PrepareOutputBufferSuccess,
};
use gst_base::subclass::prelude::*;
use once_cell::sync::Lazy;

use super::arrays::WholeSamples;
use super::core::Core;
use super::operation::Formats;
use super::position::Position;
use super::run::{Input, Run};
use super::{Accepts, Report, Window};
use crate::Failure;
use crate::session::backend;

glib::wrapper! {
    pub struct Transform(ObjectSubclass<TransformImp>) @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

/// What has come in and not yet gone out.
#[derive(Default)]
struct Stream {
    samples: WholeSamples,
    position: Position,
    waiting: VecDeque<Input>,
    /// The input that is on its way through BaseTransform.
    current: Option<Input>,
    /// The last that the pipeline was told of.
    window: Window,
}

pub struct TransformImp {
    core: Core,
    stream: Mutex<Stream>,
    is_video: AtomicBool,
}

impl TransformImp {
    fn with_stream<R>(
        &self,
        work: impl FnOnce(&mut Stream, &mut Run, &Report) -> Result<R, Failure>,
    ) -> Result<R, gst::FlowError> {
        self.core.with_run(self.obj().upcast_ref(), |run, report| {
            work(&mut self.stream.lock().unwrap(), run, report)
        })
    }

    /// Hands BaseTransform the buffer that its `generate_output` is to work on.
    fn queue_buffer(&self, buffer: gst::Buffer) {
        // SAFETY: `queued_buf` is for subclasses to set, under the stream lock that is held, and
        // the last one has been taken.
        unsafe {
            (*self.obj().upcast_ref::<gst_base::BaseTransform>().as_ptr()).queued_buf =
                buffer.into_glib_ptr()
        };
    }

    fn admit(&self, buffer: gst::Buffer) -> Result<(), gst::FlowError> {
        let (element, window) = (self.obj(), self.core.settings().window());
        let segment = element.segment();
        let old_window = self.with_stream(|stream, run, report| {
            let format = &run.formats().inputs[0];
            if let Some(buffer) = stream.samples.take(buffer, format)? {
                let position = stream.position.advance(&buffer, format, &segment);
                stream.waiting.push_back(run.admit(0, buffer, position, &segment, report)?);
            }
            Ok(std::mem::replace(&mut stream.window, window))
        })?;
        if old_window != window {
            element.reconfigure_sink();
            let _ = element.post_message(gst::message::Latency::builder().src(&*element).build());
        }
        Ok(())
    }

    /// Processes the oldest input, if at least `later` others wait behind it.
    fn next_output(&self, later: usize) -> Result<GenerateOutputSuccess, gst::FlowError> {
        let mut stream = self.stream.lock().unwrap();
        if stream.waiting.len() <= later {
            return Ok(GenerateOutputSuccess::NoOutput);
        }
        let input = stream.waiting.pop_front().expect("there are more than none");
        let (buffer, time) = (input.buffer.clone(), input.facts.time);
        stream.current = Some(input);
        drop(stream);

        self.core.sync_settings(self.obj().upcast_ref(), time);
        self.queue_buffer(buffer);
        let output = self.parent_generate_output();
        self.stream.lock().unwrap().current = None;
        output
    }

    /// Sends on all that waits, without the later frames that will not come.
    fn drain(&self) -> Result<(), gst::FlowError> {
        while let GenerateOutputSuccess::Buffer(output) = self.next_output(0)? {
            self.obj().src_pad().push(output)?;
        }
        Ok(())
    }

    /// Returns whether the samples came out even.
    fn end_segment(&self) -> bool {
        if self.drain().is_err() {
            self.stream.lock().unwrap().waiting.clear();
        }
        let ended =
            self.with_stream(|stream, run, _| stream.samples.finish(&run.formats().inputs[0]));
        ended != Err(gst::FlowError::Error)
    }

    fn add_latency(&self, query: &mut gst::query::Latency) {
        let caps = self.obj().sink_pad().current_caps();
        let rate = caps.and_then(|caps| caps.structure(0)?.get::<gst::Fraction>("framerate").ok());
        // Where frames come at no set rate, 25 a second is assumed, as by GStreamer's decoders.
        let rate = rate.filter(|rate| rate.numer() > 0).unwrap_or(gst::Fraction::new(25, 1));
        let frames = gst::ClockTime::SECOND * self.core.settings().window().later as u64;
        let delay =
            frames.mul_div_ceil(rate.denom() as u64, rate.numer() as u64).unwrap_or_default();
        let (is_live, least, most) = query.result();
        query.set(is_live, least + delay, most.map(|most| most + delay));
    }
}

#[glib::object_subclass]
impl ObjectSubclass for TransformImp {
    const NAME: &'static str = "GstRsCudaBaseTransform";
    const ABSTRACT: bool = true;
    type Type = Transform;
    type ParentType = gst_base::BaseTransform;

    fn with_class(class: &Self::Class) -> Self {
        Self {
            core: Core::new(class.type_()),
            stream: Mutex::default(),
            is_video: AtomicBool::new(false),
        }
    }
}

impl ObjectImpl for TransformImp {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: Lazy<Vec<glib::ParamSpec>> = Lazy::new(backend::param_specs);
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

impl GstObjectImpl for TransformImp {}
impl ElementImpl for TransformImp {}

impl BaseTransformImpl for TransformImp {
    const MODE: gst_base::subclass::BaseTransformMode =
        gst_base::subclass::BaseTransformMode::NeverInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        self.core.start(self.obj().upcast_ref())?;
        self.stream.lock().unwrap().window = self.core.settings().window();
        self.is_video.store(false, Ordering::Relaxed);
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.stream.lock().unwrap() = Stream::default();
        self.core.stop(self.obj().upcast_ref());
        Ok(())
    }

    fn transform_caps(
        &self,
        _: gst::PadDirection,
        caps: &gst::Caps,
        filter: Option<&gst::Caps>,
    ) -> Option<gst::Caps> {
        Some(self.core.possible(caps, filter))
    }

    fn set_caps(&self, input: &gst::Caps, output: &gst::Caps) -> Result<(), gst::LoggableError> {
        let (input, output) = (self.core.format(input)?, self.core.format(output)?);
        self.is_video.store(input.video.is_some(), Ordering::Relaxed);
        let _ = self.with_stream(|stream, run, _| {
            let old = &run.formats().inputs[0];
            if (&old.layout, old.rate) != (&input.layout, input.rate) {
                stream.position = Position::default();
            }
            Ok(())
        });
        self.core.set_formats(self.obj().upcast_ref(), Formats { inputs: vec![input], output })
    }

    fn query(&self, direction: gst::PadDirection, query: &mut gst::QueryRef) -> bool {
        let element = self.obj();
        match query.view_mut() {
            // Pulled ranges could split samples and come in any order.
            gst::QueryViewMut::Scheduling(scheduling) => {
                scheduling.add_scheduling_modes([gst::PadMode::Push]);
                return true;
            }
            gst::QueryViewMut::Context(asked) => {
                let is_from_upstream = direction == gst::PadDirection::Sink;
                let onward =
                    if is_from_upstream { element.src_pads() } else { element.sink_pads() };
                if self.core.answer_context(element.upcast_ref(), asked, &onward) {
                    return true;
                }
            }
            // Upstream wants its buffers back.
            gst::QueryViewMut::Drain(_) => {
                let _ = self.drain();
                let _ = self.with_stream(|_, run, _| {
                    run.release_earlier();
                    Ok(())
                });
            }
            _ => {}
        }
        let is_answered = BaseTransformImplExt::parent_query(self, direction, query);
        if let (true, gst::QueryViewMut::Latency(latency)) = (is_answered, query.view_mut()) {
            self.add_latency(latency);
        }
        is_answered
    }

    fn propose_allocation(
        &self,
        _: Option<&gst::query::Allocation>,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        let (element, Window { earlier, later }) = (self.obj(), self.core.settings().window());
        self.core.propose_allocation(
            element.upcast_ref(),
            element.sink_pad(),
            query,
            (earlier + later) as u32,
        )
    }

    fn decide_allocation(
        &self,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        self.core.decide_allocation(self.obj().upcast_ref(), query);
        self.parent_decide_allocation(query)
    }

    fn submit_input_buffer(
        &self,
        is_discont: bool,
        input: gst::Buffer,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        if is_discont {
            self.drain()?;
        }
        if self.obj().sink_pad().has_current_caps() {
            return self.parent_submit_input_buffer(is_discont, input);
        }
        if self.core.settings().accepts() != Accepts::VideoAndArrays {
            let text =
                "A buffer came without caps. Put a decoder or rawvideoparse before this element";
            return Err(self
                .core
                .fail(self.obj().upcast_ref(), Failure::new(gst::CoreError::Negotiation, text)));
        }
        // BaseTransform would refuse a buffer without caps.
        self.queue_buffer(input);
        Ok(gst::FlowSuccess::Ok)
    }

    fn generate_output(&self) -> Result<GenerateOutputSuccess, gst::FlowError> {
        if let Some(buffer) = self.take_queued_buffer() {
            self.admit(buffer)?;
        }
        let later = self.stream.lock().unwrap().window.later;
        self.next_output(later)
    }

    fn prepare_output_buffer(
        &self,
        input: InputBuffer,
    ) -> Result<PrepareOutputBufferSuccess, gst::FlowError> {
        if self.obj().buffer_pool().is_some() {
            return self.parent_prepare_output_buffer(input);
        }
        let mut output = self.with_stream(|stream, run, report| {
            run.new_output(stream.current.as_ref().expect("`next_output` set it"), report)
        })?;
        let input: &gst::BufferRef = match input {
            InputBuffer::Readable(buffer) => buffer,
            InputBuffer::Writable(buffer) => buffer,
        };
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

    fn transform(
        &self,
        _: &gst::Buffer,
        output: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        self.with_stream(|Stream { current, waiting, window, .. }, run, report| {
            let current = current.as_mut().expect("`next_output` set it");
            let later = waiting.len().min(window.later);
            run.process(&mut [current], &mut waiting.make_contiguous()[..later], output, report)
        })?;
        Ok(gst::FlowSuccess::Ok)
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        use gst::EventView::{Caps, Eos, FlushStop, Gap, Segment, SegmentDone, StreamStart};
        let is_ended = match event.view() {
            Caps(new) => self.obj().sink_pad().current_caps().as_deref() != Some(new.caps()),
            Eos(_) | Segment(_) | SegmentDone(_) | StreamStart(_) => true,
            _ => false,
        };
        if is_ended && !self.end_segment() {
            return false;
        }
        match event.view() {
            Gap(_) => drop(self.drain()),
            Segment(_) => self.stream.lock().unwrap().position = Position::default(),
            FlushStop(_) | StreamStart(_) => drop(self.with_stream(|stream, run, _| {
                *stream = Stream { window: stream.window, ..Stream::default() };
                run.reset();
                Ok(())
            })),
            _ => {}
        }
        self.parent_sink_event(event)
    }

    fn src_event(&self, event: gst::Event) -> bool {
        // With `qos` set, a late frame may be dropped, but audio and arrays would lose data.
        if event.type_() == gst::EventType::Qos && !self.is_video.load(Ordering::Relaxed) {
            return self.obj().sink_pad().push_event(event);
        }
        self.parent_src_event(event)
    }
}
