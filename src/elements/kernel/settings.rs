//! `cudakernel`'s properties.

use std::path::Path;

use super::plan::{split_passes, words};
use super::{gpu, output};
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::layout::ArrayType;
use crate::operation::properties::{SAMPLE_FORMAT, table};
use crate::operation::values::{self, Assigned, SampleFormat, Text};
use crate::operation::{
    self, Accepts, Framing, KernelHabits, Negotiation, Output, SlidingWindow, TemporalSpan,
};

#[derive(Clone, Default)]
pub struct Settings {
    pub location: Text,
    pub source: Text,
    pub expression: Text,
    pub function: Text,
    pub parameters: Option<Assigned<gst::Structure>>,
    pub arguments: Text,
    pub block: Text,
    pub grid: Text,
    pub shared_memory: u32,
    pub options: Text,
    pub output_caps: Option<Assigned<gst::Caps>>,
    pub output_array: Text,
    pub sample_format: SampleFormat,
}

impl Settings {
    pub fn code(&self) -> [Text; 3] {
        [&self.location, &self.source, &self.expression].map(Text::clone)
    }

    pub fn is_expression(&self) -> bool {
        self.expression.as_str().is_some()
    }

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
    table! { Settings:
        location: text("location", "Kernel file",
            "A .cu, .ptx or .cubin file, which is trusted code. Setting it unsets source and expression").follows_others(),
        source: text("source", "Source",
            "CUDA C++, at most 4 MiB, which is trusted code. Setting it unsets location and expression").follows_others(),
        expression: text("expression", "Expression",
            "One C expression for each sample, such as \"255 - v\", over v (its level; v1 is sink_1's), x, y, nx and ny (those from 0 to 1), c (component or channel), t (seconds), width, height and parameters. On video it sets luma, grey, R, G and B. Setting it unsets location and source").follows_others(),
        function: text("function", "Function",
            "The kernel's name, mangled or not, or a template's instance such as \"reduce<float>\". Needed only where there are several. Semicolons separate passes, here and in arguments, block and grid"),
        parameters: boxed("parameters", "Parameters",
            "Named numbers, as in \"p,gain=1.5,taps=3\". Each also fills the __constant__ of its name, which may take a list such as <1,2,1>, or file:PATH. New values need no compile"),
        arguments: text("arguments", "Arguments",
            "The kernel's arguments in order, as in \"out, in, file:b.f32, count, gain\". Each is a number, a name from parameters, in, out, inout or previous (in1 is plane 1), in-frame, out-frame, previous-frame, texture, previous-texture, file:PATH, stream:PATH, state:NAME:TYPE:LENGTH, result:NAME:TYPE:LENGTH, count, pixels, width, height or stride (bytes; out-width is the output's, and count/4 a quarter), time (seconds), frame or position. sink_1 and sink_1.width are of another input. Unset, the kernel takes (Frame in, Frame out[, Parameters p]) from <rscuda.h>"),
        block: text("block", "Block",
            "Threads in a block, as in \"400\", \"16,16\" or \"16x16\". Unset, there are 256"),
        grid: text("grid", "Grid",
            "Blocks in the grid, as in \"120,68\" or \"height\". Unset, they cover the output, in as many dimensions as the kernel's index has"),
        shared_memory: whole("shared-memory", "Shared memory",
            "Bytes of dynamic shared memory for each block, for an extern __shared__ array", 0..=1 << 20),
        options: text("options", "Compiler options", "For NVRTC, as in \"-I include -DRADIUS=4 --use_fast_math\""),
        output_caps: boxed("output-caps", "Output caps",
            "The output's video caps, as in \"video/x-raw,format=RGB,width=224,height=224\". Fields left out follow the input").when_stopped(),
        output_array: text("output-array", "Output array",
            "The output as an array of at most 1 GiB for each buffer, as in \"f32:3,224,224\"").when_stopped(),
        sample_format: choice("sample-format", "Sample format", SAMPLE_FORMAT).when_stopped(),
    }

    /// Only one of the three holds the code.
    fn after_set(&mut self, name: &'static str) {
        let mut all = [
            ("location", &mut self.location),
            ("source", &mut self.source),
            ("expression", &mut self.expression),
        ];
        if all.iter().any(|(own, text)| *own == name && text.as_str().is_some()) {
            all.iter_mut()
                .filter(|(own, _)| *own != name)
                .for_each(|(_, text)| **text = Text::default());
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

    fn kernel_habits(&self) -> KernelHabits {
        // An earlier frame may outlast the expression that it came in for.
        KernelHabits { read_once: self.is_expression(), may_overrun: true }
    }

    fn untyped_samples(&self) -> ArrayType {
        values::array_type(self.sample_format)
    }

    fn output(&self, _: Option<&Format>) -> Result<Output> {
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
        self.is_expression()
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
