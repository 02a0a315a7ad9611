//! `cudakernel`. The headers that it gives NVRTC are in kernels/kernel/.

mod code;
mod gpu;
mod nvrtc;
mod operation;
mod plan;
mod settings;

use crate::base::{Element, controls};

pub(crate) static ELEMENT: Element = Element {
    name: "cudakernel",
    type_name: c"GstRsCudaKernel",
    long_name: c"CUDA kernel",
    classification: c"Filter/Effect/Video/Audio/Hardware",
    description: c"Runs your own CUDA kernel or expression on each buffer",
    controls: controls::<operation::UserKernel>,
};
