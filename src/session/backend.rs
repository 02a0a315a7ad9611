//! The properties that choose where an element runs.

use gst::prelude::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaBackend")]
pub enum Backend {
    #[default]
    #[enum_value(
        name = "The GPU if it can do the first buffer, else the CPU with a warning",
        nick = "auto"
    )]
    Auto,
    #[enum_value(name = "The GPU, or an error", nick = "cuda")]
    Cuda,
    #[enum_value(name = "The CPU", nick = "cpu")]
    Cpu,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaActiveBackend")]
pub enum ActiveBackend {
    #[default]
    #[enum_value(name = "Not started", nick = "none")]
    None,
    #[enum_value(name = "The GPU", nick = "cuda")]
    Cuda,
    #[enum_value(name = "The CPU", nick = "cpu")]
    Cpu,
}

pub fn param_specs() -> Vec<glib::ParamSpec> {
    vec![
        glib::ParamSpecEnum::builder::<Backend>("backend")
            .nick("Back end")
            .blurb("Where to run. A GPU fault in mid-stream is an error, never a switch to the CPU")
            .mutable_ready()
            .build(),
        glib::ParamSpecEnum::builder::<ActiveBackend>("active-backend")
            .nick("Active back end")
            .blurb("Where the element is running")
            .read_only()
            .build(),
        glib::ParamSpecInt::builder("cuda-device-id")
            .nick("CUDA device")
            .blurb("Which GPU to use; -1 follows the pipeline's CUDA context, else takes device 0")
            .minimum(-1)
            .default_value(-1)
            .mutable_ready()
            .build(),
    ]
}
