//! `cudakernel`'s properties.

use std::sync::{Arc, Mutex};

use super::code::Code;
use super::plan::words::Word;
use super::request::Request;
use super::{gpu, output};
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::layout::ArrayType;
use crate::operation::properties::{SAMPLE_FORMAT, table};
use crate::operation::values::{self, Assigned, SampleFormat, Text};
use crate::operation::{
    self, Accepts, KernelHabits, Negotiation, Output, SlidingWindow, TemporalSpan,
};

#[derive(Clone, Default)]
pub struct Properties {
    pub location: Text,
    pub source: Text,
    pub expression: Text,
    pub function: Text,
    pub parameters: Option<Assigned<gst::Structure>>,
    pub arguments: Text,
    pub block: Text,
    pub grid: Text,
    pub shared_memory: u32,
    pub writes_all: bool,
    pub has_writes_all: bool,
    pub options: Text,
    pub ends: Ends,
}

/// What goes in and comes out. It cannot change while the element runs.
#[derive(Clone, Default)]
pub struct Ends {
    pub input_caps: Option<Assigned<gst::Caps>>,
    pub output_caps: Option<Assigned<gst::Caps>>,
    pub output_array: Text,
    pub sample_format: SampleFormat,
    pub has_sample_format: bool,
}

impl Ends {
    pub fn has_output(&self) -> bool {
        self.output_caps.is_some() || self.output_array.as_str().is_some()
    }

    pub fn has_output_of(&self, other: &Self) -> bool {
        (self.output_caps.as_deref(), self.output_array.as_str())
            == (other.output_caps.as_deref(), other.output_array.as_str())
    }

    /// In any memory, where they name none.
    pub fn inputs(&self) -> Option<gst::Caps> {
        let mut caps = self.input_caps.as_deref()?.clone();
        for index in 0..caps.size() {
            if caps.features(index).is_some_and(|memory| memory.contains("memory:SystemMemory")) {
                caps.make_mut().set_features(index, Some(gst::CapsFeatures::new_any()));
            }
        }
        Some(caps)
    }
}

/// A file is read when it is first needed, which is when the element is linked, and again at each start.
#[derive(Clone, Default)]
pub struct Settings {
    pub own: Properties,
    /// Shared with later settings for as long as they name the same code.
    code: Arc<Mutex<Option<Arc<Code>>>>,
    request: Arc<Mutex<Option<Arc<Request>>>>,
    /// Those that the element has started with. All its settings share this.
    running: Arc<Mutex<Option<Ends>>>,
}

impl Settings {
    pub fn request(&self) -> Result<Arc<Request>> {
        let (mut request, mut code) = (self.request.lock().unwrap(), self.code.lock().unwrap());
        if let Some(known) = &*request {
            return Ok(known.clone());
        }
        let read = code.clone().map_or_else(|| Code::read(&self.own).map(Arc::new), Ok)?;
        let made = Request::new(&self.own, code.insert(read).clone())?;
        Ok(request.insert(Arc::new(made)).clone())
    }

    pub fn ends(&self) -> Ends {
        let running = self.running.lock().unwrap().clone();
        running
            .or_else(|| Some(self.request().ok()?.properties.ends.clone()))
            .unwrap_or_else(|| self.own.ends.clone())
    }

    /// Settings that cannot be read have none. The operation says what is wrong with them.
    fn has_word(&self, is_it: impl Fn(&Word) -> bool) -> bool {
        self.request().is_ok_and(|request| request.words().any(is_it))
    }

    fn is_expression(&self) -> bool {
        self.own.expression.as_str().is_some()
    }
}

impl operation::Settings for Settings {
    table! { Settings:
        own.location: text("location", "Kernel file",
            "A .cu, .ptx or .cubin file, which is trusted code. Lines such as \"//! arguments: in, out\" at the top of a source give the properties that are not set. Setting it unsets source and expression").follows_others(),
        own.source: text("source", "Source",
            "CUDA C++, at most 4 MiB, which is trusted code. Setting it unsets location and expression").follows_others(),
        own.expression: text("expression", "Expression",
            "One C expression for each sample, such as \"255 - v\", over v (its level; v1 is sink_1's), x, y, nx and ny (those from 0 to 1), c (component or channel), t (seconds), width, height and parameters. On video it sets luma, grey, R, G and B. Setting it unsets location and source").follows_others(),
        own.function: text("function", "Function",
            "The kernel's name, mangled or not, or a template's instance such as \"reduce<float>\". Needed only where there are several. Semicolons separate passes, here and in arguments, block and grid"),
        own.parameters: boxed("parameters", "Parameters",
            "Named numbers, as in \"p,gain=1.5,taps=3\". Each also fills the __constant__ of its name, which may take a list such as <1,2,1>, or file:PATH. New values need no compile"),
        own.arguments: text("arguments", "Arguments",
            "The kernel's arguments in order, as in \"out, in, file:b.f32, count, gain\". Each is a number, a name from parameters, in, out, inout or previous (in1 is plane 1), in-frame, out-frame, previous-frame, texture, previous-texture, file:PATH, stream:PATH, state:NAME:TYPE:LENGTH, result:NAME:TYPE:LENGTH, count (elements of the kernel's pointer type), pixels, width, height or stride (bytes; out-width is the output's, and count/4 a quarter), red-x or red-y (its place in Bayer), time (seconds), frame or position. sink_1 and sink_1.width are of another input. Unset, the kernel takes (Frame in, Frame out[, Parameters p]) from <rscuda.h>"),
        own.block: text("block", "Block",
            "Threads in a block, as in \"400\", \"16,16\" or \"16x16\". Unset, there are 256"),
        own.grid: text("grid", "Grid",
            "Blocks in the grid, as in \"120,68\" or \"height\". Unset, they cover the output, in as many dimensions as the kernel's index has"),
        own.shared_memory: whole("shared-memory", "Shared memory",
            "Bytes of dynamic shared memory for each block, for an extern __shared__ array", 0..=1 << 20),
        own.options: text("options", "Compiler options", "For NVRTC, as in \"-I include -DRADIUS=4 --use_fast_math\""),
        own.writes_all: switch("writes-all", "Writes all",
            "Whether the kernels set every sample of the output, which then need not start as a copy of the input or as zeros"),
        own.ends.input_caps: boxed("input-caps", "Input caps",
            "What the kernel is for, as in \"video/x-raw,format={GRAY8,NV12}\". Nothing else is negotiated").when_stopped(),
        own.ends.output_caps: boxed("output-caps", "Output caps",
            "The output's video caps, as in \"video/x-raw,format=RGB,width=224,height=224\". Fields left out follow the input").when_stopped(),
        own.ends.output_array: text("output-array", "Output array",
            "The output as an array of at most 1 GiB for each buffer, as in \"f32:3,224,224\"").when_stopped(),
        own.ends.sample_format: choice("sample-format", "Sample format", SAMPLE_FORMAT).when_stopped(),
    }

    /// Only one of the three holds the code.
    fn after_set(&mut self, name: &'static str) {
        let Properties { location, source, expression, ends, .. } = &mut self.own;
        let mut all = [("location", location), ("source", source), ("expression", expression)];
        if let Some((_, text)) = all.iter().find(|(own, _)| *own == name) {
            let is_set = text.as_str().is_some();
            all.iter_mut()
                .filter(|(own, _)| *own != name && is_set)
                .for_each(|(_, text)| **text = Text::default());
            self.code = Arc::default();
        }
        ends.has_sample_format |= name == "sample-format";
        self.own.has_writes_all |= name == "writes-all";
        self.request = Arc::default();
    }

    /// The old kernel takes the new parameters if it can.
    fn salvage(&self, last_good: &Self) -> Self {
        let own = Properties { parameters: self.own.parameters.clone(), ..last_good.own.clone() };
        Self { own, request: Arc::default(), ..last_good.clone() }
    }
}

impl Negotiation for Settings {
    fn set_running(&self, is_running: bool) {
        *self.running.lock().unwrap() = None;
        *self.code.lock().unwrap() = None;
        *self.request.lock().unwrap() = None;
        let ends = is_running.then(|| self.ends());
        *self.running.lock().unwrap() = ends;
    }

    fn accepts(&self) -> Accepts {
        Accepts::VideoAndArrays
    }

    fn only_accepts(&self) -> Option<gst::Caps> {
        self.ends().inputs()
    }

    fn kernel_habits(&self) -> KernelHabits {
        // An earlier frame may outlast the expression that it came in for.
        KernelHabits { read_once: self.is_expression(), may_overrun: true }
    }

    fn untyped_samples(&self) -> ArrayType {
        values::array_type(self.ends().sample_format)
    }

    fn output(&self, _: Option<&Format>) -> Result<Output> {
        let Ends { output_caps, output_array, .. } = self.ends();
        match (&output_caps, output_array.as_str()) {
            (None, None) => Ok(Output::Same),
            (Some(caps), None) => output::from_caps(caps),
            (None, Some(text)) => output::from_array(text),
            _ => Err(Failure::settings("Both output-caps and output-array are set. Unset one")),
        }
    }

    /// Arrays with a shape come one at a time, so that their sides are known.
    fn windows(&self, input: &Format) -> Option<SlidingWindow> {
        SlidingWindow::each_array(input)
    }

    /// A file with as many samples as the stream may be a second array or a fixed matrix. Given the
    /// whole stream at once, the kernel is right either way.
    fn whole_sizes(&self, input: &Format) -> Vec<u64> {
        let is_placed = !input.is_bytes() || self.has_word(|word| *word == Word::Position);
        let Some(request) = self.request().ok().filter(|_| !is_placed) else { return Vec::new() };
        let sizes = request.words().flat_map(|word| match word {
            Word::File { path, follows_stream: false } => {
                gpu::stream_sizes(path, input.layout.sample_type())
            }
            _ => Vec::new(),
        });
        sizes.collect()
    }

    /// A kernel that is told nothing of another input's size takes it to be the first's.
    fn needs_like_inputs(&self) -> bool {
        let is_untold = |request: Arc<Request>| {
            let mut terms = request.terms().peekable();
            terms.peek().is_some()
                && terms.all(|term| term.pad.is_none() || matches!(term.word, Ok(Word::Plane(..))))
        };
        self.is_expression() || self.request().is_ok_and(is_untold)
    }

    fn span(&self) -> TemporalSpan {
        TemporalSpan { earlier: self.has_word(Word::is_previous).into(), later: 0 }
    }

    fn remembers(&self) -> bool {
        self.has_word(|word| matches!(word, Word::Array { is_result: false, .. }))
    }
}
