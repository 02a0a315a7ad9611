//! What an element does, apart from being a GStreamer element: its [`Settings`] and its [`Operation`].
//!
//! | File | Job |
//! |---|---|
//! | `properties.rs`, `values.rs` | The rows of a table of properties, and the types of their fields |
//! | `controls.rs`, `worker.rs` | The way of settings from `g_object_set` to the operation |
//! | `accepts.rs`, `output.rs`, `framing.rs`, `formats.rs` | What goes in and comes out |
//! | `report.rs` | The log and the bus |

mod accepts;
pub mod controls;
mod formats;
mod framing;
pub mod output;
pub mod properties;
mod report;
pub mod values;
pub mod worker;

pub use self::accepts::Accepts;
pub use self::formats::Formats;
pub use self::framing::{ADDS_WINDOWS, SlidingWindow, are_added_downstream};
pub use self::output::Output;
use self::properties::Property;
pub use self::report::Report;
use crate::cuda::{GpuJob, Queue};
use crate::failure::Result;
use crate::format::Format;
use crate::kernels::KernelId;
use crate::layout::{ArrayType, HostOutput, Inputs, Plane, SampleType};
pub use crate::memory::KernelHabits;

/// An element's properties.
pub trait Settings: Negotiation + Clone + Default {
    /// Written with [`properties::table`].
    fn properties() -> &'static [Property<Self>];

    /// Lets other properties follow the one that has just been set.
    fn after_set(&mut self, _name: &'static str) {}

    /// What to go on with when these settings have been refused in mid-stream.
    fn salvage(&self, last_good: &Self) -> Self {
        last_good.clone()
    }
}

/// What a base must know of the settings before any buffer.
pub trait Negotiation: Send + Sync + 'static {
    /// Called before the element starts, and after it has stopped or failed to start.
    fn set_running(&self, _is_running: bool) {}

    /// With the default settings, this makes the pad templates.
    fn accepts(&self) -> Accepts;

    /// A further limit on that.
    fn only_accepts(&self) -> Option<gst::Caps> {
        None
    }

    /// How to read bytes that have no type.
    fn untyped_samples(&self) -> ArrayType {
        SampleType::F32.into()
    }

    /// What comes out for the first input's format, which is `None` until the caps are fixed.
    fn output(&self, _input: Option<&Format>) -> Result<Output> {
        Ok(Output::Same)
    }

    /// How a single input of audio or bytes is cut up, if not into the buffers that it comes in.
    fn windows(&self, _input: &Format) -> Option<SlidingWindow> {
        None
    }

    /// Whether it adds overlapping windows up again, if it gets such.
    fn adds_windows(&self) -> bool {
        false
    }

    /// Without windows, a stream that has one of these sizes in bytes becomes a single buffer. Asked once a segment.
    fn whole_sizes(&self, _input: &Format) -> Vec<u64> {
        Vec::new()
    }

    /// Whether several inputs must all be in the first one's format.
    fn needs_like_inputs(&self) -> bool {
        false
    }

    fn span(&self) -> TemporalSpan {
        TemporalSpan::default()
    }

    fn kernel_habits(&self) -> KernelHabits {
        KernelHabits::default()
    }

    /// Whether an output depends on what the operation keeps from earlier ones. If so, each camera of a
    /// batch gets an operation of its own.
    fn remembers(&self) -> bool {
        false
    }
}

/// How many frames an operation wants to see before and after the one that it works on. From this the
/// base works out latency and pool sizes, and when to drain.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TemporalSpan {
    pub earlier: usize,
    pub later: usize,
}

/// A new one is made at each start, and whenever the work moves to another context or to the CPU.
pub trait Operation: Default + Send + 'static {
    type Settings: Settings;

    const RUNS_ON_CPU: bool = true;

    /// Does and refuses all that needs no caps. `gst-launch-1.0` may hang on an error that comes a moment later.
    fn start(&mut self, _: &Self::Settings, _: &Setup) -> Result<()> {
        Ok(())
    }

    /// Called before the first buffer, and whenever the settings or the formats have changed. If it
    /// fails, it must have changed nothing: the base goes on with the last settings that worked.
    fn configure(&mut self, settings: &Self::Settings, setup: &Setup) -> Result<()>;

    /// Writes every sample of the output, or fails.
    fn process(&mut self, job: Job) -> Result<()>;

    /// Forgets what earlier buffers have shown, at a flush or a new stream.
    fn reset(&mut self) {}
}

pub struct Setup<'a> {
    /// At start, those of a stream without caps.
    pub formats: &'a Formats,
    /// With its context current. `None` on the CPU.
    pub queue: Option<&'a Queue<'a>>,
    pub report: &'a Report<'a>,
}

impl Setup<'_> {
    /// Has the kernels compiled, if there is a GPU, so that no buffer need wait for one later.
    pub fn prepare(&self, kernels: impl IntoIterator<Item = KernelId>) -> Result<()> {
        Ok(self.queue.map_or(Ok(()), |queue| queue.prepare(kernels))?)
    }
}

/// A job's inputs and output, where the back end in use can reach them.
pub enum Samples<'a, 'b> {
    Cpu(&'a Inputs<Vec<Plane<&'a [u8]>>>, &'a mut HostOutput<'b>),
    Gpu(&'a mut GpuJob<'b>),
}

impl Samples<'_, '_> {
    /// As [`Setup::prepare`], for kernels that depend on the frame.
    pub fn prepare(&self, kernels: impl IntoIterator<Item = KernelId>) -> Result<()> {
        let Self::Gpu(job) = self else { return Ok(()) };
        Ok(job.queue.prepare(kernels)?)
    }
}

pub struct Job<'a, 'b> {
    pub formats: &'a Formats,
    pub facts: &'a Facts,
    /// Those that the current inputs came through, for an element with request pads.
    pub pads: &'a [gst::Pad],
    pub samples: Samples<'a, 'b>,
    pub report: &'a Report<'a>,
}

/// What is known of the first input's current buffer.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// Whether a frame's rows alternate between two fields.
    pub is_interlaced: bool,
    /// Whether it does not follow on from the one before.
    pub is_discont: bool,
    /// How many samples of an array came before it.
    pub position: u64,
    /// How many buffers came before it since the element started.
    pub number: u64,
    /// Stream time.
    pub time: Option<gst::ClockTime>,
    pub running_time: Option<gst::ClockTime>,
    pub timestamp: Option<gst::ClockTime>,
    pub duration: Option<gst::ClockTime>,
}

impl Facts {
    /// Stream time, or 0 where there is none.
    pub fn seconds(&self) -> f64 {
        self.time.map_or(0.0, gst::ClockTime::seconds_f64)
    }
}
