//! An element's state from `start` to `stop`, and the path of one buffer through it.

use super::cuda_memory::{GstCuda, SharedContext};
use super::mapping::plane_shapes;
use super::output::{Output, Placement};
use super::position::{Position, stream_time};
use super::{BufferInfo, Failure, Format, Mapped, Memory, Notice, Processor};
use crate::cuda::{self, Context, Gpu, Planes};
use crate::frame::MAX_PLANE_BYTES;

struct GpuState {
    /// Where buffers in system memory are processed.
    primary: Context,
    /// In the context of the latest buffer.
    gpu: Gpu,
    /// That buffer's context as GStreamer knows it, if it was CUDA memory.
    shared: Option<SharedContext>,
}

pub struct Run {
    processor: Box<dyn Processor>,
    gpu: Option<GpuState>,
    format: Format,
    caps: Option<gst::Caps>,
    output: Output,
    position: Position,
    buffers: u64,
}

impl Run {
    /// On the CPU, and for buffers without caps, until told otherwise.
    pub fn new(processor: Box<dyn Processor>, untyped: Format) -> Self {
        Self {
            processor,
            gpu: None,
            format: untyped,
            caps: None,
            output: Output::default(),
            position: Position::default(),
            buffers: 0,
        }
    }

    pub fn start_gpu(&mut self, primary: Context) -> cuda::Result<()> {
        let gpu = open(&primary, self.processor.as_mut())?;
        self.gpu = Some(GpuState { primary, gpu, shared: None });
        Ok(())
    }

    pub fn set_format(&mut self, caps: &gst::Caps, format: Format) {
        if self.caps.as_ref() != Some(caps) {
            self.output = Output::default();
        }
        if self.format != format {
            self.position = Position::default();
        }
        (self.caps, self.format) = (Some(caps.clone()), format);
    }

    pub fn start_segment(&mut self) {
        self.position = Position::default();
    }

    pub fn flush(&mut self) {
        self.start_segment();
        self.processor.flush();
    }

    fn library(&self) -> Option<&'static GstCuda> {
        GstCuda::get(&self.gpu.as_ref().filter(|_| self.format.is_cuda_memory)?.primary)
    }

    /// `pipeline_context` serves an input in system memory that has come under CUDA caps.
    pub fn new_output(
        &mut self,
        input: &gst::BufferRef,
        pipeline_context: Option<SharedContext>,
    ) -> Result<gst::Buffer, Failure> {
        if self.gpu.is_some() && cuda::is_forked() {
            return Err(cuda::Error::Forked.into());
        }
        if self.format.video.is_none() && input.size() > MAX_PLANE_BYTES {
            return Err(Failure::bad_buffer(format!(
                "A buffer of {} bytes is over the limit of 2 GiB. Lower the source's blocksize",
                input.size()
            )));
        }
        let library = self.library();
        let placement =
            match library.and_then(|library| library.context_of(input).or(pipeline_context)) {
                Some(shared) => Placement::Device(shared),
                None => Placement::Host(
                    self.gpu
                        .as_ref()
                        .map(|state| state.primary.clone())
                        .filter(|primary| primary.device().can_pin),
                ),
            };
        self.output.acquire(placement, library, &self.format, self.caps.as_ref(), input.size())
    }

    pub fn transform(
        &mut self,
        input: &gst::BufferRef,
        output: &mut gst::BufferRef,
        segment: &gst::Segment,
        notices: &mut Vec<Notice>,
    ) -> Result<(), Failure> {
        let library = self.library();
        let format = &self.format;
        let shapes = plane_shapes(input, format)?;
        if shapes[0].rows == 0 {
            return Ok(());
        }
        self.buffers += 1;
        let buffer = BufferInfo {
            number: self.buffers - 1,
            seconds: stream_time(input, segment).map_or(0.0, gst::ClockTime::seconds_f64),
            format,
            shapes: &shapes,
            is_interlaced: format.is_interlaced(input),
            position: self.position.advance(input, shapes[0].rows, format, segment),
        };

        // `new_output` put the output in the input's context.
        let shared = library.and_then(|library| library.context_of(output));
        let is_input_there =
            shared.is_some() && shared == library.and_then(|library| library.context_of(input));
        let readable = Mapped::readable(input, format, &shapes, is_input_there)?;
        let mut writable = Mapped::writable(output, format, &shapes, shared.is_some())?;
        readable.check_alignment(format.layout.sample_type().bytes())?;

        let processor = self.processor.as_mut();
        let Some(state) = &mut self.gpu else {
            let (Planes::Host { planes: input, .. }, Planes::Host { planes: mut output, .. }) =
                (readable.planes(), writable.planes_mut())
            else {
                unreachable!("without a GPU nothing is mapped on the device");
            };
            return processor.process(&buffer, Memory::Cpu(&input, &mut output), notices);
        };
        if state.shared != shared {
            let foreign =
                library.zip(shared.as_ref()).map(|(library, shared)| library.unwrap(shared));
            let context = foreign.transpose()?.unwrap_or_else(|| state.primary.clone());
            if context != *state.gpu.context() {
                state.gpu = open(&context, processor)?;
            }
            state.shared = shared;
        }
        if let Some(library) = library {
            library.wait_for(input);
        }
        // SAFETY: planes on the device belong to `state.gpu`'s context, as just arranged, and
        // `Mapped` has checked them against `shapes`.
        unsafe {
            state.gpu.process(&shapes, readable.planes(), writable.planes_mut(), |frame| {
                // Downstream may have let go of this output while its own stream still reads it.
                // GStreamer counts on the default stream to order the next write after that.
                if library.is_some_and(GstCuda::has_streams) {
                    frame.follow_default_stream()?;
                }
                processor.process(&buffer, Memory::Gpu(frame), notices)
            })
        }
    }
}

fn open(context: &Context, processor: &mut dyn Processor) -> cuda::Result<Gpu> {
    let gpu = Gpu::new(context)?;
    gpu.with_queue(|queue| processor.use_gpu(queue))?;
    Ok(gpu)
}

impl Drop for GpuState {
    fn drop(&mut self) {
        if cuda::is_forked() {
            // If nvcodec made the context, its last reference would destroy it through the driver.
            std::mem::forget(self.shared.take());
        }
    }
}
