//! The properties that choose where an element runs.

use crate::cuda::DeviceInfo;
use crate::operation::properties::{Property, table};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaBackend")]
pub enum Backend {
    #[default]
    #[enum_value(name = "The GPU if it can do the first buffer, else the CPU with a warning")]
    Auto,
    #[enum_value(name = "The GPU, or an error")]
    Cuda,
    #[enum_value(name = "The CPU")]
    Cpu,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaActiveBackend")]
pub enum ActiveBackend {
    #[default]
    #[enum_value(name = "Not started")]
    None,
    #[enum_value(name = "The GPU")]
    Cuda,
    #[enum_value(name = "The CPU")]
    Cpu,
}

/// Where an element was asked to run, and where it does.
#[derive(Clone, Copy, Default)]
pub struct Status {
    pub backend: Backend,
    pub device_id: Option<u32>,
    pub active: ActiveBackend,
    /// Set while running on the GPU.
    pub device: Option<&'static DeviceInfo>,
    /// After an error, a failure to clean up follows from it and is not reported.
    pub has_failed: bool,
}

impl Status {
    table! { Status:
        backend: choice("backend", "Back end",
            "Where to run. A GPU fault in mid-stream is an error, never a switch to the CPU").when_stopped(),
        active: choice("active-backend", "Active back end", "Where the element is running").read_only(),
        device_id: index("cuda-device-id", "CUDA device",
            "Which GPU to use; -1 follows the pipeline's CUDA context, else takes device 0").when_stopped(),
    }

    pub fn rows() -> &'static [Property<Self>] {
        Self::properties()
    }
}
