//! `cudafftfilter`. Its kernels are in kernels/fftfilter/.

mod band;
pub mod cpu;
mod engines;
pub mod gpu;
mod implied;
mod learning;
mod operation;
pub mod plan;
mod settings;

use crate::base::{Element, Sinks, controls};

pub(crate) static ELEMENT: Element = Element {
    name: "cudafftfilter",
    type_name: c"GstRsCudaFftFilter",
    long_name: c"CUDA FFT filter",
    classification: c"Filter/Effect/Video",
    description:
        c"Filters video in the frequency domain: blurs, sharpens, removes stripes and undoes blur",
    sinks: Sinks::One,
    controls: controls::<operation::FftFilter>,
};
