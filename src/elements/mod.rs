//! One folder for each element: its settings, its plan, and that plan on the CPU and on the GPU.

pub mod add;
pub mod combine;
pub mod denoise;
mod fft;
pub mod fftfilter;
pub mod kernel;

use crate::base::Element;

pub(crate) static ALL: &[&Element] = &[
    &add::ELEMENT,
    &combine::ELEMENT,
    &denoise::ELEMENT,
    &fft::ELEMENT,
    &fftfilter::ELEMENT,
    &kernel::ELEMENT,
    &kernel::MUX,
];
