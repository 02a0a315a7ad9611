//! One folder for each element: its settings, its plan, and that plan on the CPU and on the GPU.

pub mod add;
pub mod denoise;
pub mod fftfilter;
mod kernel;

use crate::base::Element;

pub(crate) static ALL: [&Element; 4] =
    [&add::ELEMENT, &denoise::ELEMENT, &fftfilter::ELEMENT, &kernel::ELEMENT];
