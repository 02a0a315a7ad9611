//! `cudafft`. The transforms are cuFFT's and RustFFT's; the kernels round them are in kernels/fft/.

mod cpu;
mod gpu;
mod operation;
mod plan;
mod settings;
mod window;

use crate::base::{Element, Sinks, controls};

pub(crate) static ELEMENT: Element = Element {
    name: "cudafft",
    type_name: c"GstRsCudaFft",
    long_name: c"CUDA FFT",
    classification: c"Filter/Analyzer/Audio",
    description: c"The Fourier transform of each array in a stream of bytes, or of each channel of audio, as numpy.fft.fftn or rfftn",
    sinks: Sinks::One,
    controls: controls::<operation::Fft>,
};
