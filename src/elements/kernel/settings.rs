//! `cudakernel`'s properties.

use std::path::Path;

use gst::prelude::*;

use super::plan::{split_passes, words};
use super::{gpu, output};
use crate::failure::Failure;
use crate::format::Format;
use crate::layout::ArrayType;
use crate::operation::properties::{Assigned, SampleFormat, Text, get, text};
use crate::operation::{self, Accepts, Framing, Negotiation, Output, SlidingWindow, TemporalSpan};

/// Which of `location`, `source` and `expression` holds the code.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Origin {
    #[default]
    Location,
    Source,
    Expression,
}

impl Origin {
    fn of(property: &str) -> Option<Self> {
        match property {
            "location" => Some(Self::Location),
            "source" => Some(Self::Source),
            "expression" => Some(Self::Expression),
            _ => None,
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Settings {
    pub origin: Origin,
    pub code: Text,
    pub function: Text,
    pub parameters: Option<Assigned<gst::Structure>>,
    pub arguments: Text,
    pub block: Text,
    pub grid: Text,
    pub shared_memory: u32,
    pub options: Text,
    pub output_caps: Option<gst::Caps>,
    pub output_array: Text,
    pub sample_format: SampleFormat,
}

impl Settings {
    fn words(&self) -> impl Iterator<Item = &str> {
        words::split(self.arguments.as_str().unwrap_or_default())
    }

    /// Each pass's `function`, `arguments`, `block` and `grid`.
    pub fn passes(&self) -> Result<Vec<[Option<&str>; 4]>, String> {
        let properties = [
            ("function", &self.function),
            ("arguments", &self.arguments),
            ("block", &self.block),
            ("grid", &self.grid),
        ];
        split_passes(properties.map(|(name, text)| (name, text.as_str())))
    }

    /// Those that `arguments` names.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let paths = self
            .words()
            .filter_map(|word| word.strip_prefix("file:").or(word.strip_prefix("stream:")));
        paths.map(|path| Path::new(path.trim()))
    }
}

impl operation::Settings for Settings {
    fn properties() -> Vec<glib::ParamSpec> {
        vec![
            text(
                "location",
                "Kernel file",
                "A .cu, .ptx or .cubin file, which is trusted code. Setting it unsets source and expression",
            ),
            text(
                "source",
                "Source",
                "CUDA C++, at most 4 MiB, which is trusted code. Setting it unsets location and expression",
            ),
            text(
                "expression",
                "Expression",
                "One C expression for each sample, such as \"255 - v\", over v (its level; v1 is sink_1's), x, y, nx and ny (those from 0 to 1), c (component or channel), t (seconds), width, height and parameters. On video it sets luma, grey, R, G and B. Setting it unsets location and source",
            ),
            text(
                "function",
                "Function",
                "The kernel's name, mangled or not, or a template's instance such as \"reduce<float>\". Needed only where there are several. Semicolons separate passes, here and in arguments, block and grid",
            ),
            glib::ParamSpecBoxed::builder::<gst::Structure>("parameters")
                .nick("Parameters")
                .blurb("Named numbers, as in \"p,gain=1.5,taps=3\". Each also fills the __constant__ of its name, which may take a list such as <1,2,1>, or file:PATH. New values need no compile")
                .mutable_playing()
                .build(),
            text(
                "arguments",
                "Arguments",
                "The kernel's arguments in order, as in \"out, in, file:b.f32, count, gain\". Each is a number, a name from parameters, in, out, inout or previous (in1 is plane 1), in-frame, out-frame, previous-frame, texture, previous-texture, file:PATH, stream:PATH, state:NAME:TYPE:LENGTH, result:NAME:TYPE:LENGTH, count, pixels, width, height or stride (bytes; out-width is the output's, and count/4 a quarter), time (seconds), frame or position. sink_1 and sink_1.width are of another input. Unset, the kernel takes (Frame in, Frame out[, Parameters p]) from <rscuda.h>",
            ),
            text(
                "block",
                "Block",
                "Threads in a block, as in \"400\", \"16,16\" or \"16x16\". Unset, there are 256",
            ),
            text(
                "grid",
                "Grid",
                "Blocks in the grid, as in \"120,68\" or \"height\". Unset, they cover the output, in as many dimensions as the kernel's index has",
            ),
            glib::ParamSpecUInt::builder("shared-memory")
                .nick("Shared memory")
                .blurb("Bytes of dynamic shared memory for each block, for an extern __shared__ array")
                .maximum(1 << 20)
                .mutable_playing()
                .build(),
            text(
                "options",
                "Compiler options",
                "For NVRTC, as in \"-I include -DRADIUS=4 --use_fast_math\"",
            ),
            glib::ParamSpecBoxed::builder::<gst::Caps>("output-caps")
                .nick("Output caps")
                .blurb("The output's video caps, as in \"video/x-raw,format=RGB,width=224,height=224\". Fields left out follow the input")
                .mutable_ready()
                .build(),
            glib::ParamSpecString::builder("output-array")
                .nick("Output array")
                .blurb("The output as an array of at most 1 GiB for each buffer, as in \"f32:3,224,224\"")
                .mutable_ready()
                .build(),
            SampleFormat::param_spec(),
        ]
    }

    fn set(&mut self, name: &str, value: &glib::Value) {
        match name {
            "function" => self.function = Text::from_value(value),
            "parameters" => {
                self.parameters = get::<Option<gst::Structure>>(value).map(Assigned::new)
            }
            "arguments" => self.arguments = Text::from_value(value),
            "block" => self.block = Text::from_value(value),
            "grid" => self.grid = Text::from_value(value),
            "shared-memory" => self.shared_memory = get(value),
            "options" => self.options = Text::from_value(value),
            "output-caps" => self.output_caps = get(value),
            "output-array" => self.output_array = Text::from_value(value),
            "sample-format" => self.sample_format = get(value),
            name => {
                let (origin, code) =
                    (Origin::of(name).expect("no other property is left"), Text::from_value(value));
                if code.as_str().is_some() || origin == self.origin {
                    (self.origin, self.code) = (origin, code);
                }
            }
        }
    }

    fn get(&self, name: &str) -> glib::Value {
        match name {
            "function" => self.function.to_value(),
            "parameters" => self.parameters.as_deref().to_value(),
            "arguments" => self.arguments.to_value(),
            "block" => self.block.to_value(),
            "grid" => self.grid.to_value(),
            "shared-memory" => self.shared_memory.to_value(),
            "options" => self.options.to_value(),
            "output-caps" => self.output_caps.to_value(),
            "output-array" => self.output_array.to_value(),
            "sample-format" => self.sample_format.to_value(),
            name => self.code.as_str().filter(|_| Origin::of(name) == Some(self.origin)).to_value(),
        }
    }

    /// The old kernel takes the new parameters if it can.
    fn salvage(&self, last_good: &Self) -> Self {
        Self { parameters: self.parameters.clone(), ..last_good.clone() }
    }
}

impl Negotiation for Settings {
    fn accepts(&self) -> Accepts {
        Accepts::VideoAndArrays
    }

    fn untyped_samples(&self) -> ArrayType {
        self.sample_format.sample_type().into()
    }

    fn output(&self, _: Option<&Format>) -> Result<Output, Failure> {
        match (&self.output_caps, self.output_array.as_str()) {
            (None, None) => Ok(Output::Same),
            (Some(caps), None) => output::from_caps(caps),
            (None, Some(text)) => output::from_array(text),
            _ => Err(Failure::settings("Both output-caps and output-array are set. Unset one")),
        }
    }

    /// Arrays with a shape come one at a time, so that their sides are known.
    ///
    /// A file with as many samples as the stream may be a second array or a fixed matrix. Given the
    /// whole stream at once, the kernel is right either way.
    fn framing(&self, input: &Format) -> Framing {
        if !input.shape.is_empty() {
            let length = input.shape.iter().product();
            return Framing::Sliding(SlidingWindow { length, hop: length, most: 1 });
        }
        if !input.is_bytes() || self.words().any(|word| word == "position") {
            return Framing::AsItComes;
        }
        let paths = self.words().filter_map(|word| word.strip_prefix("file:"));
        let sizes = paths
            .flat_map(|path| gpu::stream_sizes(path.trim().as_ref(), input.layout.sample_type()));
        Framing::WholeIfSized(sizes.collect())
    }

    /// A kernel that is told nothing of another input's size takes it to be the first's.
    fn needs_like_inputs(&self) -> bool {
        let is_about_another = |word: &str| word.starts_with("sink_") && word.contains('.');
        self.origin == Origin::Expression
            || (self.arguments.as_str().is_some() && !self.words().any(is_about_another))
    }

    fn span(&self) -> TemporalSpan {
        TemporalSpan {
            earlier: self.words().any(|word| word.starts_with("previous")).into(),
            later: 0,
        }
    }

    fn remembers(&self) -> bool {
        self.words().any(|word| word.starts_with("state:"))
    }
}
