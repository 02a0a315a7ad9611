//! `cudaadd`'s properties.

use gst::prelude::*;

use crate::failure::Failure;
use crate::files::NamedFile;
use crate::layout::ArrayType;
use crate::operation::properties::{self, Assigned, List, SampleFormat, Text, get};
use crate::operation::{self, Accepts, Negotiation};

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
    pub flat_dark_location: Text,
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
            flat_dark_location: Text::default(),
            sample_format: SampleFormat::default(),
        }
    }
}

pub fn file<'a>(property: &'a str, location: &'a Text) -> Result<Option<NamedFile<'a>>, Failure> {
    location.as_path().map(|path| NamedFile::find(property, path)).transpose()
}

impl Settings {
    pub fn channel_numbers(&self) -> Result<Vec<f64>, Failure> {
        properties::as_numbers(self.channel_values.items()).ok_or_else(|| {
            let given = properties::printed(&self.channel_values.to_value());
            Failure::settings(format!(
                "channel-values {given} is not a list of numbers. Write it as \"<10,0,-2.5>\""
            ))
        })
    }

    pub fn operand_file(&self) -> Result<Option<NamedFile<'_>>, Failure> {
        file("operand-location", &self.operand_location)
    }

    pub fn flat_dark(&self) -> Result<Option<NamedFile<'_>>, Failure> {
        if self.flat_dark_location.as_str().is_some() && self.flat_location.as_str().is_none() {
            return Err(Failure::settings(
                "flat-dark-location is set, but there is no flat to take it off. Set flat-location",
            ));
        }
        file("flat-dark-location", &self.flat_dark_location)
    }
}

impl operation::Settings for Settings {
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
                    "The second array, at most 1 GiB. For video, a PNG, JPEG, TIFF, BMP, PGM, FITS or .npy picture of the frame's size, or one raw frame. Otherwise a WAV file, a .npy file or raw samples, read along the stream and repeated at their end",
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
                "For video, a picture of an even field, in any form that operand-location takes. With F the flat less its dark, in + weight * operand is multiplied by mean(F) / F. Floats up to about 1 are a finished master flat, and have no dark",
            ),
            properties::text(
                "flat-dark-location",
                "Flat's dark frame",
                "A dark frame with the flat's own exposure, which is taken off the flat. Unset, the flat gets weight * operand as the video does",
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
            "flat-dark-location" => self.flat_dark_location = Text::from_value(value),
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
            "flat-dark-location" => self.flat_dark_location.to_value(),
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
