//! `cudaadd`. Its kernels are in kernels/add/.

mod cpu;
mod flat;
pub mod gpu;
mod operand;
mod operation;
pub mod plan;
mod settings;

use crate::base::{Element, Sinks, controls};

pub(crate) static ELEMENT: Element = Element {
    name: "cudaadd",
    type_name: c"GstRsCudaAdd",
    long_name: c"CUDA add",
    classification: c"Filter/Effect/Video/Audio",
    description: c"Adds constants and a second array to video, audio or raw numbers: out = in + value + channel-values[c] + weight * operand. Corrects video by a flat field",
    sinks: Sinks::One,
    controls: controls::<operation::Add>,
};
