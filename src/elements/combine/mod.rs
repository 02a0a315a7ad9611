//! `cudacombine`. Its kernels are in kernels/combine/.

mod cpu;
pub mod gpu;
mod operation;
pub(crate) mod pad;
pub mod plan;
mod settings;

use crate::base::{Element, Sinks, controls};

pub(crate) static ELEMENT: Element = Element {
    name: "cudacombine",
    type_name: c"GstRsCudaCombine",
    long_name: c"CUDA combine",
    classification: c"Filter/Editor/Video/Audio/Compositor",
    description: c"Adds, subtracts, multiplies, divides or averages streams of video, audio or raw numbers, sample by sample",
    sinks: Sinks::Weighted,
    controls: controls::<operation::Combine>,
};
