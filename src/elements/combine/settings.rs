//! `cudacombine`'s properties.

use gst::prelude::*;

use super::plan::Arithmetic;
use crate::layout::ArrayType;
use crate::operation::properties::{self, SampleFormat, get};
use crate::operation::{self, Accepts, Negotiation};

#[derive(Clone, Default)]
pub struct Settings {
    pub arithmetic: Arithmetic,
    pub value: f64,
    pub sample_format: SampleFormat,
}

impl operation::Settings for Settings {
    fn properties() -> Vec<glib::ParamSpec> {
        vec![
            properties::choice::<Arithmetic>(
                "operation",
                "Operation",
                "Applied from sink_0 onwards. On video, levels count from black, and full scale counts as 1 in a product or a quotient",
            ),
            properties::number(
                "value",
                "Value",
                "Added to the result's luma, grey, R, G, B and Bayer sites, or to every audio or array sample (the real part of a complex one). In the format's own levels",
                properties::ANY_FLOAT,
                0.0,
            ),
            SampleFormat::param_spec(),
        ]
    }

    fn set(&mut self, name: &str, value: &glib::Value) {
        match name {
            "operation" => self.arithmetic = get(value),
            "value" => self.value = get(value),
            "sample-format" => self.sample_format = get(value),
            name => unreachable!("{name} is not a property"),
        }
    }

    fn get(&self, name: &str) -> glib::Value {
        match name {
            "operation" => self.arithmetic.to_value(),
            "value" => self.value.to_value(),
            "sample-format" => self.sample_format.to_value(),
            name => unreachable!("{name} is not a property"),
        }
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

    fn untyped_samples(&self) -> ArrayType {
        self.sample_format.sample_type().into()
    }
}
