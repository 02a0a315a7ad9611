//! `cudakernel`'s properties.

use gst::prelude::*;

use crate::base::properties::{Assigned, SampleFormat, Text, get, text};
use crate::base::{self, Accepts, Negotiation};
use crate::layout::SampleType;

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
    pub sample_format: SampleFormat,
}

impl base::Settings for Settings {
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
                "One C expression for each sample, such as \"255 - v\", over v (its level), x, y, c (component or channel), t (seconds), width, height and parameters. On video it sets luma, grey, R, G and B. Setting it unsets location and source",
            ),
            text(
                "function",
                "Function",
                "The kernel's name, mangled or not. Needed only where there are several",
            ),
            glib::ParamSpecBoxed::builder::<gst::Structure>("parameters")
                .nick("Parameters")
                .blurb("Named numbers, as in \"p,gain=1.5,taps=3\". New values need no compile")
                .mutable_playing()
                .build(),
            text(
                "arguments",
                "Arguments",
                "The kernel's arguments in order, as in \"out, in, file:b.f32, count, gain\". Each is in, out or inout (in1 is plane 1), file:PATH, count, width, height, stride (bytes; stride1 is plane 1's), time (seconds), frame, position, or a name from parameters. Unset, the kernel takes (Frame in, Frame out[, Parameters p]) from <rscuda.h>",
            ),
            text(
                "block",
                "Block",
                "Threads in a block, as in \"400\" or \"16,16\". Unset, there are 256",
            ),
            text(
                "grid",
                "Grid",
                "Blocks in the grid, as in \"8\" or \"120,68\". Unset, they cover the frame's pixels or the array's samples",
            ),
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

    fn untyped_samples(&self) -> SampleType {
        self.sample_format.sample_type()
    }
}
