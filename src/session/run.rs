//! An element's state from its start to its stop, and the choice of where it works.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Session;
use super::backend::{Backend, Status};
use super::past::Pasts;
use super::processor::{Input, Processor};
use crate::cuda::{self, DeviceInfo};
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::kernels::common::copy_rows;
use crate::layout::MAX_PLANE_BYTES;
use crate::memory::{self, Home, PoolSpec, SharedContext, handover};
use crate::operation::worker::Worker;
use crate::operation::{Facts, Formats, Report, Setup};

pub fn stream_time(buffer: &gst::BufferRef, segment: &gst::Segment) -> Option<gst::ClockTime> {
    segment.downcast_ref::<gst::ClockTime>()?.to_stream_time(buffer.pts())
}

pub struct Run {
    pub processor: Processor,
    pub session: Session,
    /// The properties that it was started with.
    asked: Status,
    /// Where the work is done while the caps do not tie it to the pipeline's context.
    starting_home: Option<Home>,
    /// The inputs whose first buffer under these caps is still to come.
    unseen: BTreeSet<usize>,
    buffers: u64,
}

impl Run {
    /// It is on the CPU until it is started. `untyped` is how to read buffers that come before any caps.
    pub fn new(worker: Box<dyn Worker>, untyped: Format) -> Self {
        let (session, asked, starting_home, unseen, buffers) = Default::default();
        let processor = Processor::new(worker, untyped);
        Self { processor, session, asked, starting_home, unseen, buffers }
    }

    pub fn start(
        &mut self,
        asked: Status,
        find_home: impl FnOnce() -> cuda::Result<Home>,
        report: &Report,
    ) -> Result<()> {
        self.asked = asked;
        match (asked.backend != Backend::Cpu).then(find_home) {
            None if self.processor.worker.runs_on_cpu() => {
                report.log(format_args!("Running on the CPU, as asked"))
            }
            None => {
                let text = "This element has no CPU back end. Set backend to auto or cuda";
                return Err(Failure::settings(text));
            }
            // A wrong device number is a mistake to put right, not a machine without a GPU.
            Some(Err(error @ cuda::Error::NoSuchDevice { .. })) => return Err(error.into()),
            Some(home) => {
                self.starting_home = home.clone().ok();
                let moved = home.and_then(|home| self.move_to(home, report));
                moved.or_else(|error| self.fall_back(error.into(), report))?;
            }
        }
        self.with_fallback(report, |session, Processor { worker, formats, .. }| {
            let entered = session.enter()?;
            let queue = entered.queue();
            let setup = Setup { formats, queue: queue.as_ref(), report };
            // Any element may need it, and it shows whether the GPU takes our kernels.
            setup.prepare([copy_rows().id])?;
            worker.start(&setup)?;
            entered.leave()
        })
    }

    /// Does `work`, and does it again on the CPU if the GPU fails while `backend=auto` allows that.
    pub fn with_fallback<R>(
        &mut self,
        report: &Report,
        mut work: impl FnMut(&mut Session, &mut Processor) -> Result<R>,
    ) -> Result<R> {
        let had_delivered = self.processor.has_delivered;
        work(&mut self.session, &mut self.processor).or_else(|failure| {
            self.processor.has_delivered = had_delivered;
            self.fall_back(failure, report)?;
            work(&mut self.session, &mut self.processor)
        })
    }

    /// Goes over to the CPU if that is allowed and could help, or else returns the failure.
    fn fall_back(&mut self, failure: Failure, report: &Report) -> Result<()> {
        let Processor { worker, formats, pasts, has_delivered, .. } = &mut self.processor;
        let is_allowed =
            self.asked.backend == Backend::Auto && worker.runs_on_cpu() && !*has_delivered;
        let suits_cpu = formats.all().all(|format| memory::kind_of(format).is_usable(None));
        if !(is_allowed && failure.is_gpu_fault && !failure.is_exit && suits_cpu) {
            return Err(failure);
        }
        report.warn(gst::LibraryError::Init, &format!("Running on the CPU. {}", failure.message()));
        worker.start_afresh();
        (*pasts, self.session, self.starting_home) = Default::default();
        Ok(())
    }

    fn move_to(&mut self, home: Home, report: &Report) -> cuda::Result<()> {
        let DeviceInfo { id, name, .. } = home.context.device();
        let whose = if home.shared.is_some() { "the pipeline's" } else { "its primary" };
        if self.session.move_to(home)? {
            report.log(format_args!("Running on device {id}, {name}, in {whose} context"));
            self.processor.pasts = Pasts::default();
            self.processor.worker.start_afresh();
        }
        Ok(())
    }

    pub fn formats(&self) -> &Formats {
        &self.processor.formats
    }

    /// No input may be open. `shared` is the pipeline's context, if the formats need it.
    pub fn set_formats(
        &mut self,
        formats: Formats,
        shared: Option<SharedContext>,
        report: &Report,
    ) -> Result<()> {
        if *self.formats() == formats {
            return Ok(());
        }
        formats.inputs.iter().for_each(|input| report.log(format_args!("Input is {input}")));
        report.log(format_args!("Output is {}", formats.output));
        self.unseen = (0..formats.inputs.len()).collect();
        (self.processor.pasts, self.processor.formats) = (Pasts::default(), Arc::new(formats));
        let home = shared.map(Home::shared).transpose()?.or(self.starting_home.clone());
        Ok(home.map_or(Ok(()), |home| self.move_to(home, report))?)
    }

    /// Puts a copy in the place of a buffer from the first pad.
    pub fn give_back(&mut self, input: &mut Input, report: &Report) -> Result<()> {
        input.frames.clear();
        let format = &self.processor.formats.inputs[0];
        input.buffer = self.session.duplicate(report.element, &input.buffer, format)?;
        Ok(())
    }

    /// Copies the earlier frames, and lets go of their buffers.
    pub fn give_back_earlier(&mut self) -> Result<()> {
        if self.processor.pasts.frames().next().is_none() {
            return Ok(());
        }
        let entered = self.session.enter()?;
        self.processor.pasts.frames().try_for_each(|frame| entered.detach(frame))?;
        entered.leave()
    }

    pub fn reset(&mut self) {
        self.processor.pasts = Pasts::default();
        self.processor.worker.reset(None);
    }

    /// Takes in a buffer of whole samples from input `pad`, with `position` samples before it.
    pub fn admit(
        &mut self,
        pad: usize,
        buffer: gst::Buffer,
        position: u64,
        segment: &gst::Segment,
        report: &Report,
    ) -> Result<Input> {
        let formats = self.processor.formats.clone();
        let format = &formats.inputs[pad];
        if format.video.is_none() && buffer.size() > MAX_PLANE_BYTES {
            return Err(Failure::bad_buffer(format!(
                "A buffer of {} bytes is over the limit of 2 GiB. Lower the source's blocksize",
                buffer.size()
            )));
        }
        if self.unseen.remove(&pad) {
            let kind = memory::kind_of(format);
            if kind.feature().is_none() && !handover::is_on_device(&buffer) {
                format.check_depth(&buffer)?;
            }
            if pad == 0
                && let Some(home) = kind.home_of(&buffer, self.asked.device_id)?
            {
                self.move_to(home, report)?;
            }
        }
        let in_time = segment.downcast_ref::<gst::ClockTime>();
        let facts = Facts {
            is_interlaced: format.is_interlaced(&buffer),
            is_discont: buffer.flags().contains(gst::BufferFlags::DISCONT),
            position,
            number: self.buffers,
            time: stream_time(&buffer, segment),
            running_time: in_time.and_then(|segment| segment.to_running_time(buffer.pts())),
            timestamp: buffer.pts(),
            duration: buffer.duration(),
        };
        self.buffers += u64::from(pad == 0 && buffer.size() > 0);
        Ok(Input { buffer, facts, frames: Vec::new() })
    }

    /// A buffer for the output, with the input's times, flags and metas.
    pub fn new_output(&mut self, input: &gst::BufferRef, report: &Report) -> Result<gst::Buffer> {
        self.with_fallback(report, |session, Processor { formats, hands_over, .. }| {
            let likeness = memory::kind_of(&formats.output)
                .likeness(input, [&formats.inputs[0], &formats.output])?;
            let bytes = formats.output.buffer_bytes(&formats.output_shapes(input.size()));
            let spec = PoolSpec { format: &formats.output, bytes, likeness };
            let mut output = session.new_output(report.element, spec, *hands_over)?;
            formats.copy_metadata(input, output.make_mut());
            Ok(output)
        })
    }
}
