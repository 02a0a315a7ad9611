//! `cudaadd`'s properties.

use gst::prelude::*;

use crate::base::properties::{self, Assigned, List, SampleFormat, Text, get};
use crate::base::{self, Accepts, Negotiation};
use crate::layout::ArrayType;

const DEFAULT_VALUE: f64 = 0.0;
const DEFAULT_WEIGHT: f64 = 1.0;

#[derive(Clone)]
pub struct Settings {
    pub value: f64,
    pub channel_values: List,
    pub operand_location: Text,
    pub operand: Option<Assigned<gst::Buffer>>,
    pub weight: f64,
    pub flat_location: Text,
    pub sample_format: SampleFormat,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            value: DEFAULT_VALUE,
            channel_values: List::default(),
            operand_location: Text::default(),
            operand: None,
            weight: DEFAULT_WEIGHT,
            flat_location: Text::default(),
            sample_format: SampleFormat::default(),
        }
    }
}

impl base::Settings for Settings {
    fn properties() -> Vec<glib::ParamSpec> {
        vec![
                properties::number(
                    "value",
                    "Value",
                    "Added to luma, grey, R, G, B and Bayer sites, or to every audio or array sample; never to chroma, alpha or an imaginary part. In the format's own levels (0-255 at 8 bits, 0-1023 at 10)",
                    properties::ANY_FLOAT,
                    DEFAULT_VALUE,
                ),
                properties::list(
                    "channel-values",
                    "Channel values",
                    "One more constant for each of R, G, B (in Bayer, a fourth is the green in blue's rows) or Y, U, V, or for each audio channel, or for the real and the imaginary part, in levels, as in \"<10,0,-2.5>\". Missing ones are 0 and extra ones are ignored",
                ),
                properties::text(
                    "operand-location",
                    "Operand file",
                    "The second array, at most 1 GiB. For video, a PNG, JPEG, TIFF, BMP, PGM or .npy picture of the frame's size, or one raw frame. Otherwise a WAV file, a .npy file or raw samples, read along the stream and repeated at their end",
                ),
                glib::ParamSpecBoxed::builder::<gst::Buffer>("operand")
                    .nick("Operand")
                    .blurb("The second array as a buffer in the negotiated layout. While set, it takes the place of operand-location")
                    .mutable_playing()
                    .build(),
                properties::number(
                    "weight",
                    "Weight",
                    "Factor on the operand, which counts from black (from neutral in chroma); -1 subtracts it, as for a dark frame",
                    properties::ANY_FLOAT,
                    DEFAULT_WEIGHT,
                ),
                properties::text(
                "flat-location",
                "Flat field",
                "For video, a picture of an even field, in any form that operand-location takes. With F = flat + weight * operand, in + weight * operand is multiplied by mean(F) / F",
            ),
            SampleFormat::param_spec(),
            ]
    }

    fn set(&mut self, name: &str, value: &glib::Value) {
        match name {
            "value" => self.value = get(value),
            "channel-values" => self.channel_values = List::from_value(value),
            "operand-location" => self.operand_location = Text::from_value(value),
            "operand" => self.operand = get::<Option<gst::Buffer>>(value).map(Assigned::new),
            "weight" => self.weight = get(value),
            "flat-location" => self.flat_location = Text::from_value(value),
            "sample-format" => self.sample_format = get(value),
            name => unreachable!("{name} is not a property"),
        }
    }

    fn get(&self, name: &str) -> glib::Value {
        match name {
            "value" => self.value.to_value(),
            "channel-values" => self.channel_values.to_value(),
            "operand-location" => self.operand_location.to_value(),
            "operand" => self.operand.as_deref().to_value(),
            "weight" => self.weight.to_value(),
            "flat-location" => self.flat_location.to_value(),
            "sample-format" => self.sample_format.to_value(),
            name => unreachable!("{name} is not a property"),
        }
    }

    fn salvage(&self, last_good: &Self) -> Self {
        Self { value: self.value, weight: self.weight, ..last_good.clone() }
    }
}

impl Negotiation for Settings {
    fn accepts(&self) -> Accepts {
        Accepts::VideoAndArrays
    }

    fn untyped_samples(&self) -> ArrayType {
        self.sample_format.sample_type().into()
    }
}
