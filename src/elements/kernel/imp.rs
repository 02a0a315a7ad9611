use std::sync::Arc;

use gst::prelude::*;
use gst::subclass::prelude::*;
use once_cell::sync::Lazy;

use crate::elements::base::{self, Accepts, Base, Staged};
use crate::elements::properties::{Assigned, SampleFormat, Text, get, text};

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

#[derive(Default)]
pub struct Kernel {
    settings: Arc<Staged<Settings>>,
}

#[glib::object_subclass]
impl ObjectSubclass for Kernel {
    const NAME: &'static str = "GstRsCudaKernel";
    type Type = super::Kernel;
    type ParentType = Base;
}

impl ObjectImpl for Kernel {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: Lazy<Vec<glib::ParamSpec>> = Lazy::new(|| {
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
        });
        &PROPERTIES
    }

    fn set_property(&self, _: usize, value: &glib::Value, spec: &glib::ParamSpec) {
        self.settings.write(spec, |settings| match spec.name() {
            "function" => settings.function = Text::from_value(value),
            "parameters" => {
                settings.parameters = get::<Option<gst::Structure>>(value).map(Assigned::new)
            }
            "arguments" => settings.arguments = Text::from_value(value),
            "block" => settings.block = Text::from_value(value),
            "grid" => settings.grid = Text::from_value(value),
            "sample-format" => settings.sample_format = get(value),
            name => {
                let (origin, code) =
                    (Origin::of(name).expect("no other property is left"), Text::from_value(value));
                if code.as_str().is_some() || origin == settings.origin {
                    (settings.origin, settings.code) = (origin, code);
                }
            }
        });
    }

    fn property(&self, _: usize, spec: &glib::ParamSpec) -> glib::Value {
        self.settings.read(|settings| match spec.name() {
            "function" => settings.function.to_value(),
            "parameters" => settings.parameters.as_deref().to_value(),
            "arguments" => settings.arguments.to_value(),
            "block" => settings.block.to_value(),
            "grid" => settings.grid.to_value(),
            "sample-format" => settings.sample_format.to_value(),
            name => settings
                .code
                .as_str()
                .filter(|_| Origin::of(name) == Some(settings.origin))
                .to_value(),
        })
    }

    fn constructed(&self) {
        self.parent_constructed();
        self.obj().upcast_ref::<Base>().set_operation(self.settings.clone());
    }
}

impl ElementImpl for Kernel {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: Lazy<gst::subclass::ElementMetadata> = Lazy::new(|| {
            gst::subclass::ElementMetadata::new(
                "CUDA kernel",
                "Filter/Effect/Video/Audio/Hardware",
                "Runs your own CUDA kernel or expression on each buffer",
                base::AUTHOR,
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: Lazy<Vec<gst::PadTemplate>> =
            Lazy::new(|| base::pad_templates(Accepts::VideoAndArrays));
        &TEMPLATES
    }
}

base::inherit_base_transform!(Kernel);
