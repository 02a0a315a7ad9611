//! What an element does, apart from being a GStreamer element.

pub mod controls;
mod draft;
mod framing;
pub mod output;
pub mod properties;

use gst::prelude::*;

use self::controls::CameraId;
pub use self::framing::{Framing, SlidingWindow};
pub use self::output::Output;
use crate::cuda::{self, Queue};
use crate::failure::Failure;
use crate::format::Format;
pub use crate::format::caps::Accepts;
use crate::layout::{ArrayType, PlaneShape, SampleType};
use crate::log::CAT;
pub use crate::session::Samples;

/// An element's properties.
pub trait Settings: Negotiation + Clone + Default {
    fn properties() -> Vec<glib::ParamSpec>;
    fn set(&mut self, name: &str, value: &glib::Value);
    fn get(&self, name: &str) -> glib::Value;

    /// What to go on with when these settings have been refused in mid-stream.
    fn salvage(&self, last_good: &Self) -> Self;
}

/// What a base must know of the settings before any buffer.
pub trait Negotiation: Send + Sync + 'static {
    /// With the default settings, this makes the pad templates.
    fn accepts(&self) -> Accepts;

    /// How to read bytes that have no type.
    fn untyped_samples(&self) -> ArrayType {
        SampleType::F32.into()
    }

    /// What comes out for the first input's format, which is `None` until the caps are fixed.
    fn output(&self, _input: Option<&Format>) -> Result<Output, Failure> {
        Ok(Output::Same)
    }

    /// How the buffers of a single input of audio or bytes are joined and cut.
    fn framing(&self, _input: &Format) -> Framing {
        Framing::AsItComes
    }

    /// Whether several inputs must all be in the first one's format.
    fn needs_like_inputs(&self) -> bool {
        false
    }

    fn span(&self) -> TemporalSpan {
        TemporalSpan::default()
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

    /// Finds out at start whether the GPU can run this, so that `backend=auto` can fall back.
    fn probe(queue: &Queue) -> cuda::Result<()>;

    /// Called at start, for all that can be refused without caps. `gst-launch-1.0` may hang on an error that
    /// comes a moment later. `queue` is `None` on the CPU.
    fn check(
        &mut self,
        _: &Self::Settings,
        _queue: Option<&Queue>,
        _: &Report,
    ) -> Result<(), Failure> {
        Ok(())
    }

    /// Called before the first buffer, and whenever the settings or the formats have changed. If it
    /// fails, it must have changed nothing: the base goes on with the last settings that worked.
    fn configure(&mut self, settings: &Self::Settings, setup: &Setup) -> Result<(), Failure>;

    /// Writes every sample of the output, or fails.
    fn process(&mut self, job: Job) -> Result<(), Failure>;

    /// Forgets what earlier buffers have shown, at a flush or a new stream.
    fn reset(&mut self) {}
}

#[derive(PartialEq)]
pub struct Formats {
    /// One for each input pad that has something to give.
    pub inputs: Vec<Format>,
    /// The numbers in those pads' names.
    pub pads: Vec<u32>,
    /// The pads that have nothing: video before its first frame, or audio after its last.
    pub idle_pads: Vec<u32>,
    pub output: Format,
    /// Whether the output is other than a buffer of the first input's layout and size.
    pub reshapes: bool,
    /// Set if each buffer is a run of these, and each of them makes one array of the output.
    pub windows: Option<SlidingWindow>,
}

impl Formats {
    /// One input, and an output like it.
    pub fn plain(format: Format) -> Self {
        Self {
            inputs: vec![format.clone()],
            pads: vec![0],
            idle_pads: Vec::new(),
            output: format,
            reshapes: false,
            windows: None,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Format> {
        self.inputs.iter().chain([&self.output])
    }

    /// For a buffer of that size from the first input.
    pub fn output_shapes(&self, input_bytes: usize) -> Vec<PlaneShape> {
        let layout = &self.output.layout;
        let (true, Some(unit)) = (self.reshapes, layout.unit_bytes()) else {
            return layout.plane_shapes(input_bytes);
        };
        let windows = self.windows.zip(self.inputs[0].layout.unit_bytes());
        let arrays = windows.map_or(1, |(windows, unit)| windows.count_in(input_bytes / unit));
        layout.plane_shapes(arrays * self.output.shape.iter().product::<usize>() * unit)
    }
}

pub struct Setup<'a> {
    pub formats: &'a Formats,
    /// With its context current. `None` on the CPU.
    pub queue: Option<&'a Queue<'a>>,
    pub report: &'a Report<'a>,
}

pub struct Job<'a, 'b> {
    pub formats: &'a Formats,
    pub facts: &'a Facts,
    /// Each input pad's `weight`, where pads have one.
    pub weights: &'a [f64],
    pub samples: Samples<'a, 'b>,
    pub report: &'a Report<'a>,
}

/// Of the first input's current buffer.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// Whether a frame's rows alternate between two fields.
    pub is_interlaced: bool,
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

/// The values of read-only properties, by name.
pub type Readings = std::collections::BTreeMap<&'static str, f64>;

/// The log and the bus. Messages wait until no lock is held, since a handler may call the element.
pub struct Report<'a> {
    pub element: &'a gst::Element,
    /// Whose picture is being worked on.
    pub camera: std::cell::Cell<CameraId>,
    waiting: std::cell::RefCell<Vec<gst::Message>>,
    pub readings: std::cell::RefCell<Readings>,
}

impl<'a> Report<'a> {
    pub fn new(element: &'a gst::Element) -> Self {
        Self {
            element,
            camera: None.into(),
            waiting: Default::default(),
            readings: Default::default(),
        }
    }

    /// A decision that a user may want to know of, at the INFO level.
    pub fn log(&self, text: std::fmt::Arguments) {
        gst::info!(CAT, obj = self.element, "{text}");
    }

    /// Gives a read-only property its value, until the element stops.
    pub fn publish(&self, property: &'static str, value: f64) {
        self.readings.borrow_mut().insert(property, value);
    }

    /// An element message. About a picture in a batch, it gains the muxer's `pad-index`.
    pub fn post(&self, mut structure: gst::Structure) {
        structure.set_if_some("pad-index", self.camera.get().map(|(pad, _)| pad));
        self.queue(gst::message::Element::builder(structure).src(self.element).build());
    }

    pub fn warn(&self, kind: impl gst::message::MessageErrorDomain, text: &str) {
        gst::warning!(CAT, obj = self.element, "{text}");
        self.queue(gst::message::Warning::builder(kind, text).src(self.element).build());
    }

    fn queue(&self, message: gst::Message) {
        self.waiting.borrow_mut().push(message);
    }

    pub fn send(self) {
        for message in self.waiting.into_inner() {
            // An element in no pipeline has no bus.
            let _ = self.element.post_message(message);
        }
    }
}
