//! `cudakernel` and `cudakernelmux`. The headers that they give NVRTC are in kernels/kernel/.

mod code;
mod gpu;
mod nvrtc;
mod operation;
mod output;
pub mod plan;
mod settings;

use crate::base::{Element, Sinks, controls};

pub(crate) static ELEMENT: Element = Element {
    name: "cudakernel",
    type_name: c"GstRsCudaKernel",
    long_name: c"CUDA kernel",
    classification: c"Filter/Effect/Video/Audio/Hardware",
    description: c"Runs your own CUDA kernel or expression on each buffer",
    sinks: Sinks::One,
    controls: controls::<operation::UserKernel>,
};

pub(crate) static MUX: Element = Element {
    name: "cudakernelmux",
    type_name: c"GstRsCudaKernelMux",
    long_name: c"CUDA kernel with several inputs",
    description: c"Runs your own CUDA kernel or expression on buffers from several streams",
    sinks: Sinks::OnRequest,
    ..ELEMENT
};
