//! The base of the elements that have one input.
//!
//! A buffer waits in `generate_output` until the later frames that the operation wants have come. Then
//! it goes the usual way of a BaseTransform, through `prepare_output_buffer` and `transform`.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};

use glib::translate::IntoGlibPtr;
use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::base_transform::{
    GenerateOutputSuccess, InputBuffer, PrepareOutputBufferSuccess,
};
use gst_base::subclass::prelude::*;

use super::CudaElementImpl;
use super::arrays::WholeSamples;
use super::core::{Core, State};
use super::framer::{Framer, Urgency};
use super::negotiation::{reclaims_buffers, would_starve};
use super::overlap::Trimmer;
use super::position::Position;
use crate::failure::{Failure, Result};
use crate::format::{Format, caps};
use crate::log::CAT;
use crate::operation::{ADDS_WINDOWS, Accepts, Output, Report, TemporalSpan, are_added_downstream};
use crate::session::processor::{Input, Work};
use crate::session::run::Run;

glib::wrapper! {
    pub struct Transform(ObjectSubclass<TransformImp>) @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

impl Transform {
    pub fn core(&self) -> Core<'_> {
        self.imp().state.get().expect("each subclass has one").of(self)
    }
}

// SAFETY: a subclass's class starts as a copy of this one, so it is whole once it is set up as an element.
unsafe impl<T: CudaElementImpl + BaseTransformImpl> IsSubclassable<T> for Transform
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

/// What has come in and not yet gone out.
#[derive(Default)]
struct Stream {
    samples: WholeSamples,
    position: Position,
    /// Made at a segment's first buffer.
    framer: Option<Framer>,
    trimmer: Trimmer,
    waiting: VecDeque<Input>,
    /// The input that is on its way through BaseTransform.
    current: Option<Input>,
    /// The span that the pipeline's latency and pools were last told of.
    span: TemporalSpan,
}

impl Stream {
    fn work(&mut self) -> Work<'_, 'static> {
        let later = self.waiting.len().min(self.span.later);
        Work {
            current: vec![self.current.as_mut().expect("`next_output` set it")],
            pads: &[],
            later: &mut self.waiting.make_contiguous()[..later],
        }
    }
}

#[derive(Default)]
pub struct TransformImp {
    state: OnceLock<State>,
    stream: Mutex<Stream>,
    is_video: AtomicBool,
}

impl TransformImp {
    /// To be locked after the run, where both are.
    fn stream(&self) -> MutexGuard<'_, Stream> {
        self.stream.lock().unwrap()
    }

    fn reporting<R>(
        &self,
        work: impl FnOnce(&mut Run, &mut Stream, &Report) -> Result<R>,
    ) -> Result<R, gst::FlowError> {
        let element = self.obj();
        let core = element.core();
        core.reporting(|report| work(&mut core.run(), &mut self.stream(), report))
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

    /// The size of the stream, if it is a file that is read from its start.
    fn file_bytes(&self) -> Option<u64> {
        let start = self.obj().segment().downcast::<gst::format::Bytes>().ok()?.start()?;
        let bytes = self.obj().sink_pad().peer_query_duration::<gst::format::Bytes>()?;
        (*start == 0).then_some(*bytes)
    }

    fn admit(&self, buffer: gst::Buffer) -> Result<(), gst::FlowError> {
        let (element, settings) = (self.obj(), self.obj().core().settings());
        let (segment, span) = (element.segment(), settings.span());
        let is_first = self.stream().framer.is_none();
        let file_bytes = is_first.then(|| self.file_bytes()).flatten();
        let are_added = is_first && are_added_downstream(element.upcast_ref());
        let old_span = self.reporting(|run, stream, _| {
            let (formats, format) = (run.formats(), &run.formats().inputs[0]);
            let framer = stream.framer.get_or_insert_with(|| {
                let windows = formats.windows.or_else(|| settings.windows(format));
                Framer::new(windows, &settings.whole_sizes(format), file_bytes).leading_in_and_out(
                    are_added && windows.is_some_and(|windows| windows.can_be_added),
                )
            });
            let whole = stream.samples.take(buffer, format)?;
            // Nothing can be made from an empty array but another.
            let makes_output = |buffer: &gst::Buffer| {
                buffer.size() > 0 || !formats.reshapes || format.video.is_some()
            };
            if let Some(buffer) = whole.filter(makes_output) {
                let position = stream.position.advance(&buffer, format, &segment);
                framer.push(buffer, position, format)?;
            }
            Ok(std::mem::replace(&mut stream.span, span))
        })?;
        if old_span != span {
            element.reconfigure_sink();
            let _ = element.post_message(gst::message::Latency::builder().src(&*element).build());
        }
        Ok(())
    }

    fn next_output(&self, urgency: Urgency) -> Result<GenerateOutputSuccess, gst::FlowError> {
        loop {
            let output = match self.process_next(urgency)? {
                GenerateOutputSuccess::Buffer(output) => output,
                other => return Ok(other),
            };
            let element = self.obj();
            let run = element.core().run();
            let trimmed = match run.formats().windows.and_then(|windows| windows.adds) {
                Some(_) => self.stream().trimmer.trim(output, &run.formats().output),
                None => Some(output),
            };
            if let Some(output) = trimmed {
                return Ok(GenerateOutputSuccess::Buffer(output));
            }
        }
    }

    /// Processes the oldest input, if it has the later ones that it wants or must do without them.
    fn process_next(&self, urgency: Urgency) -> Result<GenerateOutputSuccess, gst::FlowError> {
        let segment = self.obj().segment();
        let next = self.reporting(|run, stream, report| {
            let later = if urgency == Urgency::None { stream.span.later } else { 0 };
            if let Some(framer) = &mut stream.framer
                && let Some((buffer, position)) = framer.next(&run.formats().inputs[0], urgency)
            {
                let mut input = run.admit(0, buffer, position, &segment, report)?;
                if would_starve(&input.buffer, stream.span.earlier + stream.span.later) {
                    run.give_back(&mut input, report)?;
                }
                stream.waiting.push_back(input);
            }
            stream.current =
                (stream.waiting.len() > later).then(|| stream.waiting.pop_front()).flatten();
            Ok(stream.current.as_ref().map(|input| (input.buffer.clone(), input.facts.time)))
        })?;
        let Some((buffer, time)) = next else { return Ok(GenerateOutputSuccess::NoOutput) };

        self.obj().core().sync_settings(&[], time);
        self.queue_buffer(buffer);
        let output = self.parent_generate_output();
        self.stream().current = None;
        output
    }

    /// Sends on all that waits, without the later frames that will not come.
    fn drain(&self, urgency: Urgency) -> Result<(), gst::FlowError> {
        while let GenerateOutputSuccess::Buffer(output) = self.next_output(urgency)? {
            self.obj().src_pad().push(output)?;
        }
        Ok(())
    }

    /// Returns whether the samples came out even.
    fn end_segment(&self) -> bool {
        let is_drained = self.drain(Urgency::End).is_ok();
        let ended = self.reporting(|run, stream, _| {
            let format = &run.formats().inputs[0];
            stream.waiting.clear();
            let framer = stream.framer.take().filter(|_| is_drained);
            stream.samples.finish(format)?;
            framer.map_or(Ok(()), |framer| framer.finish(format))
        });
        ended != Err(gst::FlowError::Error)
    }

    /// A source of bytes may send no caps, but an output that is unlike them must have its own.
    fn supply_missing_caps(&self) -> bool {
        let (element, settings) = (self.obj(), self.obj().core().settings());
        if element.sink_pad().has_current_caps() {
            return true;
        }
        if let Some(wanted) =
            settings.only_accepts().filter(|only| !only.can_intersect(&caps::bytes()))
        {
            let text = format!(
                "The stream has no caps, but this element is set up for {wanted}. Put a capsfilter or a parser before it"
            );
            let _ = element.core().fail(Failure::new(gst::CoreError::Negotiation, text));
            return false;
        }
        matches!(settings.output(None), Ok(Output::Same))
            || element.sink_pad().send_event(gst::event::Caps::new(&caps::bytes()))
    }

    fn add_latency(&self, query: &mut gst::query::Latency) {
        let (caps, settings) = (self.obj().sink_pad().current_caps(), self.obj().core().settings());
        let format = caps.and_then(|caps| self.obj().core().format(&caps).ok());
        let format = format.unwrap_or(Format::untyped(settings.untyped_samples()));
        let delay = match settings.windows(&format) {
            Some(windows) => format.time_of(windows.length).unwrap_or_default(),
            _ => format.frame_time() * settings.span().later as u64,
        };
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
}

impl ObjectImpl for TransformImp {}
impl GstObjectImpl for TransformImp {}
impl ElementImpl for TransformImp {}

impl BaseTransformImpl for TransformImp {
    const MODE: gst_base::subclass::BaseTransformMode =
        gst_base::subclass::BaseTransformMode::NeverInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        self.obj().core().start()?;
        self.stream().span = self.obj().core().settings().span();
        self.is_video.store(false, Ordering::Relaxed);
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.stream() = Stream::default();
        self.obj().core().stop();
        Ok(())
    }

    fn transform_caps(
        &self,
        direction: gst::PadDirection,
        caps: &gst::Caps,
        filter: Option<&gst::Caps>,
    ) -> Option<gst::Caps> {
        Some(match direction {
            gst::PadDirection::Sink => self.obj().core().outputs_for(caps, filter),
            _ => self.obj().core().inputs_for(caps, filter),
        })
    }

    fn set_caps(&self, input: &gst::Caps, output: &gst::Caps) -> Result<(), gst::LoggableError> {
        let (input, output) = (self.obj().core().format(input)?, self.obj().core().format(output)?);
        self.is_video.store(input.video.is_some(), Ordering::Relaxed);
        if !self.obj().core().run().formats().inputs[0].has_samples_like(&input) {
            self.stream().position = Position::default();
        }
        let formats = self.obj().core().formats(input, output).map_err(|failure| {
            // Refused caps are sent again with each event and buffer.
            if !self.obj().core().status().has_failed {
                let _ = self.obj().core().fail(failure);
            }
            gst::loggable_error!(CAT, "The settings do not suit these caps")
        })?;
        self.obj().core().set_formats(formats)
    }

    fn query(&self, direction: gst::PadDirection, query: &mut gst::QueryRef) -> bool {
        let element = self.obj();
        if matches!(query.view(), gst::QueryView::Drain(_)) {
            let _ = self.drain(Urgency::Drain);
        }
        if reclaims_buffers(query) {
            let _ = self.reporting(|run, stream, report| {
                stream.waiting.iter_mut().try_for_each(|input| run.give_back(input, report))?;
                run.give_back_earlier()
            });
        }
        match query.view_mut() {
            // Pulled ranges could split samples and come in any order.
            gst::QueryViewMut::Scheduling(scheduling) => {
                scheduling.add_scheduling_modes([gst::PadMode::Push]);
                return true;
            }
            gst::QueryViewMut::Custom(asked)
                if asked.structure().is_some_and(|it| it.has_name(ADDS_WINDOWS)) =>
            {
                let settings = element.core().settings();
                if !matches!(settings.output(None), Ok(Output::Same)) {
                    return settings.adds_windows();
                }
            }
            gst::QueryViewMut::Context(asked) => {
                let is_from_upstream = direction == gst::PadDirection::Sink;
                let onward =
                    if is_from_upstream { element.src_pads() } else { element.sink_pads() };
                if self.obj().core().answer_context(asked, &onward) {
                    return true;
                }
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
        let (element, TemporalSpan { earlier, later }) =
            (self.obj(), self.obj().core().settings().span());
        self.obj().core().propose_allocation(element.sink_pad(), query, (earlier + later) as u32);
        Ok(())
    }

    fn decide_allocation(
        &self,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        self.obj().core().decide_allocation(query, true);
        self.parent_decide_allocation(query)
    }

    fn submit_input_buffer(
        &self,
        is_discont: bool,
        input: gst::Buffer,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        // `is_discont` stays set until a buffer has gone out.
        if input.flags().contains(gst::BufferFlags::DISCONT) {
            self.drain(Urgency::End)?;
        }
        if self.obj().sink_pad().has_current_caps() {
            return self.parent_submit_input_buffer(is_discont, input);
        }
        if self.obj().core().settings().accepts() != Accepts::VideoAndArrays {
            let text =
                "A buffer came without caps. Put a decoder or rawvideoparse before this element";
            return Err(self.obj().core().fail(Failure::new(gst::CoreError::Negotiation, text)));
        }
        // BaseTransform would refuse a buffer without caps.
        self.queue_buffer(input);
        Ok(gst::FlowSuccess::Ok)
    }

    fn generate_output(&self) -> Result<GenerateOutputSuccess, gst::FlowError> {
        if let Some(buffer) = self.take_queued_buffer() {
            self.admit(buffer)?;
        }
        self.next_output(Urgency::None)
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
        self.reporting(|run, _, report| run.new_output(input, report))
            .map(PrepareOutputBufferSuccess::Buffer)
    }

    fn copy_metadata(
        &self,
        input: &gst::BufferRef,
        output: &mut gst::BufferRef,
    ) -> Result<(), gst::LoggableError> {
        self.obj().core().run().formats().copy_metadata(input, output);
        Ok(())
    }

    /// Whichever thread calls this, the context is current for the work, and for no longer.
    fn transform(
        &self,
        _: &gst::Buffer,
        output: &mut gst::BufferRef,
    ) -> Result<gst::FlowSuccess, gst::FlowError> {
        self.reporting(|run, stream, report| {
            let mut work = stream.work();
            run.with_fallback(report, |session, processor| {
                let entered = session.enter()?;
                processor.process(&entered, &mut work, output, report)?;
                entered.leave()
            })
        })?;
        Ok(gst::FlowSuccess::Ok)
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        use gst::EventView::{
            Caps, CustomBoth, CustomDownstream, Eos, FlushStop, Gap, Segment, SegmentDone,
            StreamStart,
        };
        let is_ended = match event.view() {
            Caps(new) => self.obj().sink_pad().current_caps().as_deref() != Some(new.caps()),
            Eos(_) | Segment(_) | SegmentDone(_) | StreamStart(_) => true,
            _ => false,
        };
        if is_ended && !self.end_segment() {
            return false;
        }
        if event.type_() == gst::EventType::Segment && !self.supply_missing_caps() {
            return false;
        }
        match event.view() {
            Gap(_) => {
                let _ = self.drain(Urgency::End);
                self.stream().position.skip_gap();
            }
            // A request for a key frame, say, must not overtake the frames that wait for later ones.
            CustomDownstream(_) | CustomBoth(_) if self.is_video.load(Ordering::Relaxed) => {
                let _ = self.drain(Urgency::Drain);
            }
            Segment(_) => self.stream().position = Position::default(),
            FlushStop(_) | StreamStart(_) => {
                self.obj().core().run().reset();
                let mut stream = self.stream();
                *stream = Stream { span: stream.span, ..Stream::default() };
            }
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
