//! `cudacombine`'s properties.

use super::plan::Arithmetic;
use crate::layout::ArrayType;
use crate::operation::properties::{ANY_FLOAT, SAMPLE_FORMAT, table};
use crate::operation::values::{self, SampleFormat};
use crate::operation::{self, Accepts, KernelHabits, Negotiation};

#[derive(Clone, Default)]
pub struct Settings {
    pub arithmetic: Arithmetic,
    pub value: f64,
    pub sample_format: SampleFormat,
}

impl operation::Settings for Settings {
    table! { Settings:
        arithmetic: choice("operation", "Operation",
            "Applied from sink_0 onwards. On video, levels count from black, and full scale counts as 1 in a product or a quotient"),
        value: number("value", "Value",
            "Added to the result's luma, grey, R, G, B and Bayer sites, or to every audio or array sample (the real part of a complex one). In the format's own levels", ANY_FLOAT),
        sample_format: choice("sample-format", "Sample format", SAMPLE_FORMAT).when_stopped(),
    }

    fn salvage(&self, last_good: &Self) -> Self {
        Self { value: self.value, ..last_good.clone() }
    }
}

impl Negotiation for Settings {
    fn accepts(&self) -> Accepts {
        Accepts::VideoAndArrays
    }

    fn needs_like_inputs(&self) -> bool {
        true
    }

    fn kernel_habits(&self) -> KernelHabits {
        KernelHabits { read_once: true, may_overrun: false }
    }

    fn untyped_samples(&self) -> ArrayType {
        values::array_type(self.sample_format)
    }
}
