//! Where an element's work is done, from its start to its stop: the back end, the context, the
//! streams and the output pool. It knows nothing of pads or properties, so both bases can share it.

pub mod backend;
mod frame;
mod past;
mod pool;
pub mod processor;
pub mod run;

use self::frame::Frame;
use self::pool::{OwnPool, no_memory};
use crate::cuda::{self, Current, DeviceInfo, Gpu, Queue};
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::headroom;
use crate::layout::{Inputs, PlaneShape};
use crate::memory::{self, Access, Home, KernelHabits, Opening, Pool, PoolSpec};
use crate::operation::{Formats, Samples};

/// The default session works on the CPU.
#[derive(Default)]
pub struct Session {
    gpu: Option<(Gpu, Home)>,
    outputs: OwnPool,
    duplicates: OwnPool,
}

impl Session {
    pub fn home(&self) -> Option<&Home> {
        self.gpu.as_ref().map(|(_, home)| home)
    }

    /// Returns whether that is another context, in which nothing made in the old one can be used.
    pub fn move_to(&mut self, home: Home) -> cuda::Result<bool> {
        let is_elsewhere = self.home().is_none_or(|old| old.context != home.context);
        if is_elsewhere {
            let unshared = Home { shared: None, ..home.clone() };
            *self = Self { gpu: Some((Gpu::new(&home.context)?, unshared)), ..Self::default() };
        }
        if let Some((gpu, old)) = self.gpu.as_mut().filter(|(_, old)| *old != home) {
            // GStreamer copies CUDAMemory on the default stream without waiting, so an input may still be
            // on its way, and an output that has come back to our pool may still be being read.
            if home.shared.is_some() {
                gpu.stay_behind_default_stream()?;
            }
            *old = home;
            (self.outputs, self.duplicates) = Default::default();
        }
        Ok(is_elsewhere)
    }

    pub fn device(&self) -> Option<&'static DeviceInfo> {
        self.home().map(|home| home.context.device())
    }

    /// Pushes the context, if there is one. An error pops it again, by dropping the result.
    pub fn enter(&self) -> Result<Entered<'_>> {
        let Some((gpu, home)) = &self.gpu else { return Ok(Entered(None)) };
        Ok(Entered(Some((gpu, home, home.context.push()?))))
    }

    /// A pool that beats any of a neighbour's, if there is such a thing for the format.
    pub fn better_pool(&self, format: &Format) -> Result<Option<Pool>> {
        let kind = memory::kind_of(format);
        let bytes = format.video.as_ref().map(gst_video::VideoInfo::size);
        let bytes = bytes.filter(|_| kind.has_better_pool(self.home()) && !cuda::is_forked());
        let Some(bytes) = bytes else { return Ok(None) };
        let entered = self.enter()?;
        let pool = kind.new_pool(self.home(), PoolSpec { format, bytes, likeness: None })?;
        entered.leave().map(|()| Some(pool))
    }

    pub fn new_output(
        &mut self,
        element: &gst::Element,
        spec: PoolSpec,
        hands_over: bool,
    ) -> Result<gst::Buffer> {
        let mut outputs = std::mem::take(&mut self.outputs);
        let buffer = outputs.acquire(self, element, spec, hands_over);
        self.outputs = outputs;
        buffer
    }

    /// A buffer of our own with the same frames, so that `buffer` can go back to its pool.
    pub fn duplicate(
        &mut self,
        element: &gst::Element,
        buffer: &gst::Buffer,
        format: &Format,
    ) -> Result<gst::Buffer> {
        let kind = memory::kind_of(format);
        // Until the first output there is no context in which to make CUDAMemory, which can copy itself.
        let lacks_context =
            kind.shares_context() && self.home().is_none_or(|home| home.shared.is_none());
        if kind.feature().is_none() || lacks_context {
            return buffer.copy_deep().map_err(|_| no_memory());
        }
        let (shapes, likeness) =
            (format.layout.plane_shapes(0), kind.likeness(buffer, [format; 2])?);
        let spec = PoolSpec { format, bytes: format.buffer_bytes(&shapes), likeness };
        let mut duplicates = std::mem::take(&mut self.duplicates);
        let mut copy = duplicates.acquire(self, element, spec, false)?;
        self.duplicates = duplicates;
        Formats::plain(format.clone()).copy_metadata(buffer, copy.make_mut());

        let (entered, habits) = (self.enter()?, KernelHabits::default());
        let mut frames = entered.open_input(buffer, format, habits)?;
        let access = Access::Write { surfaces: frames.len(), hands_over: false };
        let copies = entered.open_output(copy.make_mut(), format, &shapes, access, habits)?;
        for (frame, mut copy) in frames.iter_mut().zip(copies) {
            let inputs = Inputs { current: vec![frame], earlier: Vec::new(), later: Vec::new() };
            entered.run(inputs, &mut copy, |samples| {
                let Samples::Gpu(job) = samples else {
                    unreachable!("the CPU has only system memory")
                };
                job.upload_all()?;
                let mut planes = shapes.iter().enumerate();
                Ok(planes.try_for_each(|(plane, shape)| job.pass_through(plane, 0..shape.rows))?)
            })?;
        }
        drop(frames);
        kind.label(copy.make_mut(), format, Some(buffer))?;
        entered.leave().map(|()| copy)
    }
}

/// A session whose context is current, or one on the CPU.
pub struct Entered<'a>(Option<(&'a Gpu, &'a Home, Current<'a>)>);

/// An output's frame, which borrows its buffer.
pub struct OutputFrame<'a>(Frame, std::marker::PhantomData<&'a mut gst::BufferRef>);

impl Entered<'_> {
    /// Pops the context.
    pub fn leave(self) -> Result<()> {
        Ok(self.0.map_or(Ok(()), |(.., current)| current.pop())?)
    }

    fn queue(&self) -> Option<Queue<'_>> {
        self.0.as_ref().map(|(gpu, _, current)| gpu.queue(current))
    }

    fn home(&self) -> Option<(&Home, &Current<'_>)> {
        self.0.as_ref().map(|(_, home, current)| (*home, current))
    }

    /// Copies an input that is to be kept, and lets go of its buffer.
    fn detach(&self, input: &mut Frame) -> cuda::Result<()> {
        match &self.0 {
            Some((gpu, _, current)) => gpu.detach(&gpu.queue(current), &mut input.device)?,
            None => input.copy_on_host(),
        }
        input.release_buffer();
        Ok(())
    }

    fn open_input(
        &self,
        buffer: &gst::Buffer,
        format: &Format,
        habits: KernelHabits,
    ) -> Result<Vec<Frame>> {
        let shapes = &format.layout.plane_shapes(buffer.size());
        let opening =
            Opening { home: self.home(), buffer, format, shapes, access: Access::Read, habits };
        // SAFETY: each frame holds the buffer.
        unsafe { Frame::open(opening, Some(buffer)) }
    }

    fn open_output<'a>(
        &self,
        buffer: &'a mut gst::BufferRef,
        format: &Format,
        shapes: &[PlaneShape],
        access: Access,
        habits: KernelHabits,
    ) -> Result<Vec<OutputFrame<'a>>> {
        let opening = Opening { home: self.home(), buffer, format, shapes, access, habits };
        // SAFETY: each frame borrows the buffer exclusively.
        let frames = unsafe { Frame::open(opening, None) }?;
        if let Access::Write { surfaces, .. } = access
            && frames.len() != surfaces
        {
            return Err(Failure::bad_buffer(format!(
                "A batch of {surfaces} pictures needs an output in NVMM. Ask for one, or take the batch apart with nvstreamdemux"
            )));
        }
        Ok(frames.into_iter().map(|frame| OutputFrame(frame, Default::default())).collect())
    }

    /// Returns once `work` has been done and the output is written.
    fn run(
        &self,
        mut inputs: Inputs<&mut Frame>,
        OutputFrame(output, _): &mut OutputFrame,
        work: impl FnOnce(Samples) -> Result<()>,
    ) -> Result<()> {
        let Some((gpu, home, current)) = &self.0 else {
            headroom::require(inputs.iter_mut().map(|input| input.bytes_to_swap()).sum())?;
            let inputs = inputs.map(Frame::read);
            // SAFETY: an `OutputFrame` was opened for writing.
            return unsafe { output.write(|planes| work(Samples::Cpu(&inputs, planes))) };
        };
        let follows = output.is_on_device() && home.has_neighbours_streams();
        let inputs = inputs.map(|input| &mut input.device);
        gpu.run(&gpu.queue(current), inputs, &mut output.device, |job| {
            // Downstream may have let go of this output while a stream of its own still reads it.
            if follows {
                job.follow_default_stream()?;
            }
            work(Samples::Gpu(job))
        })?;
        output.declare_written();
        Ok(())
    }

    /// How each of the two reaches the GPU, for the log.
    fn route(&self, input: &Frame, output: &OutputFrame) -> [&'static str; 2] {
        [input, &output.0].map(|frame| if self.0.is_some() { frame.route() } else { "on the CPU" })
    }
}
