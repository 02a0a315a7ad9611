//! Where an element's work is done, from its start to its stop: the back end, the context, the
//! streams and the output pool. It knows nothing of pads or properties, so both bases can share it.

pub mod backend;
mod frame;
mod past;
pub mod processor;
pub mod run;

use gst::prelude::*;

use self::frame::Frame;
use crate::cuda::{self, Context, Current, DeviceInfo, Gpu, ParentOnly, Queue};
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::headroom;
use crate::layout::{Inputs, PlaneShape};
use crate::log::CAT;
use crate::memory::{self, Access, Batch, Home, Opening, Pool, PoolSpec};
use crate::operation::Samples;

/// An array under this size gains nothing from a pool.
const LEAST_POOLED_BYTES: usize = 1 << 18;

/// The default session works on the CPU.
#[derive(Default)]
pub struct Session {
    gpu: Option<(Gpu, Home)>,
    output: Option<OutputPool>,
}

struct OutputPool {
    pool: Option<ParentOnly<gst::BufferPool>>,
    context: Option<Context>,
    format: Format,
    bytes: usize,
    batch: Option<Batch>,
}

impl Drop for OutputPool {
    fn drop(&mut self) {
        let mut free = || {
            let pool = self.pool.take().filter(|_| !cuda::is_forked());
            pool.map(|pool| pool.set_active(false))
        };
        if let Some(context) = &self.context {
            context.release_with(|| drop(free()));
        }
        free();
    }
}

fn no_memory() -> Failure {
    Failure::new(
        gst::ResourceError::NoSpaceLeft,
        "No memory for an output buffer. Free some, or use shorter queues",
    )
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
            *self = Self { gpu: Some((Gpu::new(&home.context)?, unshared)), output: None };
        }
        if let Some((gpu, old)) = self.gpu.as_mut().filter(|(_, old)| *old != home) {
            // GStreamer copies CUDAMemory on the default stream without waiting, so an input may still be
            // on its way, and an output that has come back to our pool may still be being read.
            if home.shared.is_some() {
                gpu.stay_behind_default_stream()?;
            }
            (*old, self.output) = (home, None);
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
        let pool = kind.new_pool(self.home(), PoolSpec { format, bytes, batch: None })?;
        entered.leave().map(|()| Some(pool))
    }

    pub fn new_output(&mut self, element: &gst::Element, spec: PoolSpec) -> Result<gst::Buffer> {
        let PoolSpec { format, bytes, batch } = spec;
        if self.gpu.is_some() && cuda::is_forked() {
            return Err(cuda::Error::Forked.into());
        }
        if format.video.is_none() && bytes < LEAST_POOLED_BYTES {
            return gst::Buffer::with_size(bytes).map_err(|_| no_memory());
        }
        let known = self.output.take().filter(|output| {
            (&output.format, output.batch) == (format, batch) && bytes <= output.bytes
        });
        // A pool may call the driver, which outside our context could spoil a neighbour's graph capture.
        let entered = self.enter()?;
        let output = known.map_or_else(|| self.new_output_pool(element, spec), Ok)?;
        let acquired = output.pool.as_ref().and_then(|pool| pool.acquire_buffer(None).ok());
        entered.leave()?;
        self.output = Some(output);
        let mut buffer = acquired.ok_or_else(no_memory)?;
        if format.video.is_none() {
            buffer.make_mut().set_size(bytes);
        }
        Ok(buffer)
    }

    fn new_output_pool(&self, element: &gst::Element, spec: PoolSpec) -> Result<OutputPool> {
        let Pool { pool, description, .. } =
            memory::kind_of(spec.format).new_pool(self.home(), spec)?;
        gst::info!(CAT, obj = element, "Output comes from our own pool of {description}");
        pool.set_active(true).map_err(|_| no_memory())?;
        let context = self.home().map(|home| home.context.clone());
        let (pool, PoolSpec { format, bytes, batch }) = (Some(ParentOnly::new(pool)), spec);
        Ok(OutputPool { pool, context, format: format.clone(), bytes, batch })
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
        if let Some((gpu, _, current)) = &self.0 {
            gpu.detach(&gpu.queue(current), &mut input.device)?;
            input.release_buffer();
        }
        Ok(())
    }

    fn open_input(&self, buffer: &gst::Buffer, format: &Format) -> Result<Vec<Frame>> {
        let shapes = &format.layout.plane_shapes(buffer.size());
        let opening = Opening { home: self.home(), buffer, format, shapes, access: Access::Read };
        // SAFETY: each frame holds the buffer.
        unsafe { Frame::open(opening, Some(buffer)) }
    }

    fn open_output<'a>(
        &self,
        buffer: &'a mut gst::BufferRef,
        format: &Format,
        shapes: &[PlaneShape],
        surfaces: usize,
        hands_over: bool,
    ) -> Result<Vec<OutputFrame<'a>>> {
        let access = Access::Write { surfaces, hands_over };
        let opening = Opening { home: self.home(), buffer, format, shapes, access };
        // SAFETY: each frame borrows the buffer exclusively.
        let frames = unsafe { Frame::open(opening, None) }?;
        if frames.len() != surfaces {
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
