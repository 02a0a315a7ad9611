//! The way of one buffer through an operation, in a session that has been entered.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use gst::prelude::*;

use super::frame::Frame;
use super::past::Pasts;
use super::{Entered, OutputFrame};
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::layout::Inputs;
use crate::log::CAT;
use crate::memory::{self, Access};
use crate::operation::worker::Worker;
use crate::operation::{Facts, Formats, Job, Report, TemporalSpan};

/// A buffer that has come in.
pub struct Input {
    pub buffer: gst::Buffer,
    pub facts: Facts,
    /// One for each picture in it. Empty until it is first needed.
    pub(super) frames: Vec<Frame>,
}

/// What one output is made from.
pub struct Work<'a, 'b> {
    /// One from each pad that has something to give.
    pub current: Vec<&'a mut Input>,
    /// Those pads, for an element with request pads.
    pub pads: &'b [gst::Pad],
    /// The first pad's next ones.
    pub later: &'a mut [Input],
}

pub struct Processor {
    pub(super) worker: Box<dyn Worker>,
    pub(super) formats: Arc<Formats>,
    pub(super) pasts: Pasts,
    pub(super) has_delivered: bool,
    /// Whether downstream takes outputs that are left on the device.
    pub hands_over: bool,
    logged_route: [&'static str; 2],
}

impl Processor {
    pub(super) fn new(worker: Box<dyn Worker>, untyped: Format) -> Self {
        let (pasts, has_delivered, hands_over, logged_route) = Default::default();
        let formats = Arc::new(Formats::plain(untyped));
        Self { worker, formats, pasts, has_delivered, hands_over, logged_route }
    }

    /// Returns once `output` is written.
    pub fn process(
        &mut self,
        session: &Entered,
        work: &mut Work,
        output: &mut gst::BufferRef,
        report: &Report,
    ) -> Result<()> {
        // An empty array makes another.
        if output.size() == 0 && self.formats.output.video.is_none() {
            return Ok(());
        }
        let started = Instant::now();
        if !self.has_delivered {
            // A first try, in another session, may have opened them.
            work.current.iter_mut().for_each(|input| input.frames.clear());
            work.later.iter_mut().for_each(|input| input.frames.clear());
        }
        self.process_batch(session, work, output, report)?;
        let Input { buffer, facts: Facts { number, time, .. }, .. } = &*work.current[0];
        let [from, to] = [&self.formats.inputs[0], &self.formats.output].map(memory::kind_of);
        let is_like = !self.formats.reshapes && from.feature() == to.feature();
        to.label(output, &self.formats.output, is_like.then_some(&**buffer))?;
        self.has_delivered = true;
        let (time, took) = (time.display(), started.elapsed());
        gst::log!(CAT, obj = report.element, "Buffer {number}, at {time}, took {took:.1?}");
        Ok(())
    }

    fn process_batch(
        &mut self,
        session: &Entered,
        work: &mut Work,
        output: &mut gst::BufferRef,
        report: &Report,
    ) -> Result<()> {
        let formats = self.formats.clone();
        let settings = self.worker.follow_settings(&formats, session.queue().as_ref(), report)?;
        let (span, habits) = (settings.span(), settings.kernel_habits());
        let later = work.later.iter_mut().zip(std::iter::repeat(&formats.inputs[0]));
        let current = work.current.iter_mut().map(|input| &mut **input).zip(&formats.inputs);
        for (input, format) in current.chain(later).filter(|(input, _)| input.frames.is_empty()) {
            input.frames = session.open_input(&input.buffer, format, habits)?;
        }
        let mut pictures = VecDeque::from(std::mem::take(&mut work.current[0].frames));
        let shapes = formats.output_shapes(work.current[0].buffer.size());
        let access = Access::Write { surfaces: pictures.len(), hands_over: self.hands_over };
        let outputs = session.open_output(output, &formats.output, &shapes, access, habits)?;
        for (index, mut output) in outputs.into_iter().enumerate() {
            self.process_picture(session, work, (index, &mut pictures), &mut output, span, report)?;
        }
        Ok(())
    }

    /// Takes the first of `pictures`, which is number `index` of its batch.
    fn process_picture(
        &mut self,
        session: &Entered,
        work: &mut Work,
        (index, pictures): (usize, &mut VecDeque<Frame>),
        output: &mut OutputFrame,
        span: TemporalSpan,
        report: &Report,
    ) -> Result<()> {
        let mut frame = pictures.pop_front().expect("there is an output for each");
        let (camera, route) = (frame.camera_id(), session.route(&frame, output));
        if std::mem::replace(&mut self.logged_route, route) != route {
            report.log(format_args!("Input is {}, and output {}", route[0], route[1]));
        }
        report.pad_index.set(camera.map(|(pad, _)| pad));
        let (past, is_new) = self.pasts.before(&frame);
        if is_new {
            self.worker.reset(Some(camera));
        }

        let (facts, mut current) = (work.current[0].facts, vec![&mut frame]);
        for input in &mut work.current[1..] {
            // A pad with single frames serves every picture of a batch.
            let index = if input.frames.len() == 1 { 0 } else { index };
            current.push(input.frames.get_mut(index).ok_or_else(|| {
                Failure::bad_buffer(
                    "The inputs' batches differ in size. Give them the same cameras",
                )
            })?);
        }
        let later =
            pictures.iter_mut().chain(work.later.iter_mut().flat_map(|next| &mut next.frames));
        let inputs = Inputs {
            current,
            earlier: past.frames.iter_mut().take(span.earlier).collect(),
            later: later.filter(|other| other.camera_id() == camera).take(span.later).collect(),
        };
        let (formats, facts, pads) = (&*self.formats, &facts, work.pads);
        session.run(inputs, output, |samples| {
            self.worker.process(camera, Job { formats, facts, pads, samples, report })
        })?;

        // A camera that stalls must not keep a whole batch from going back to the muxer.
        if camera.is_some() && span.earlier > 0 {
            session.detach(&mut frame)?;
        }
        past.frames.push_front(frame);
        past.frames.truncate(span.earlier);
        Ok(())
    }
}
