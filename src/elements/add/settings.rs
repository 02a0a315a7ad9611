//! `cudaadd`'s properties.

use gst::prelude::*;

use crate::failure::{Failure, Result};
use crate::files::NamedFile;
use crate::layout::ArrayType;
use crate::operation::properties::{ANY_FLOAT, SAMPLE_FORMAT, table};
use crate::operation::values::{self, Assigned, List, SampleFormat, Text};
use crate::operation::{self, Accepts, KernelHabits, Negotiation};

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
            value: 0.0,
            channel_values: List::default(),
            operand_location: Text::default(),
            operand: None,
            weight: 1.0,
            flat_location: Text::default(),
            flat_dark_location: Text::default(),
            sample_format: SampleFormat::default(),
        }
    }
}

pub fn file<'a>(property: &'a str, location: &'a Text) -> Result<Option<NamedFile<'a>>> {
    location.as_path().map(|path| NamedFile::find(property, path)).transpose()
}

impl Settings {
    pub fn channel_numbers(&self) -> Result<Vec<f64>> {
        values::as_numbers(self.channel_values.as_slice()).ok_or_else(|| {
            let given = values::printed(&self.channel_values.to_value());
            Failure::settings(format!(
                "channel-values {given} is not a list of numbers. Write it as \"<10,0,-2.5>\""
            ))
        })
    }

    pub fn operand_file(&self) -> Result<Option<NamedFile<'_>>> {
        file("operand-location", &self.operand_location)
    }

    pub fn flat_dark(&self) -> Result<Option<NamedFile<'_>>> {
        if self.flat_dark_location.as_str().is_some() && self.flat_location.as_str().is_none() {
            return Err(Failure::settings(
                "flat-dark-location is set, but there is no flat to take it off. Set flat-location",
            ));
        }
        file("flat-dark-location", &self.flat_dark_location)
    }
}

impl operation::Settings for Settings {
    table! { Settings:
        value: number("value", "Value",
            "Added to luma, grey, R, G, B and Bayer sites, or to every audio or array sample; never to chroma, alpha or an imaginary part. In the format's own levels (0-255 at 8 bits, 0-1023 at 10)", ANY_FLOAT),
        channel_values: list("channel-values", "Channel values",
            "One more constant for each of R, G, B (in Bayer, a fourth is the green in blue's rows) or Y, U, V, or for each audio channel, or for the real and the imaginary part, in levels, as in \"<10,0,-2.5>\". Missing ones are 0 and extra ones are ignored"),
        operand_location: text("operand-location", "Operand file",
            "The second array, at most 1 GiB. For video, a PNG, JPEG, TIFF, BMP, PGM, FITS or .npy picture of the frame's size, or one raw frame. Otherwise a WAV file, a .npy file or raw samples, read along the stream and repeated at their end"),
        operand: boxed("operand", "Operand",
            "The second array as a buffer in the negotiated layout. While set, it takes the place of operand-location"),
        weight: number("weight", "Weight",
            "Factor on the operand, which counts from black (from neutral in chroma); -1 subtracts it, as for a dark frame", ANY_FLOAT),
        flat_location: text("flat-location", "Flat field",
            "For video, a picture of an even field, in any form that operand-location takes. With F the flat less its dark, in + weight * operand is multiplied by mean(F) / F. Floats up to about 1 are a finished master flat, and have no dark"),
        flat_dark_location: text("flat-dark-location", "Flat's dark frame",
            "A dark frame with the flat's own exposure, which is taken off the flat. Unset, the flat gets weight * operand as the video does"),
        sample_format: choice("sample-format", "Sample format", SAMPLE_FORMAT).when_stopped(),
    }

    fn salvage(&self, last_good: &Self) -> Self {
        Self { value: self.value, weight: self.weight, ..last_good.clone() }
    }
}

impl Negotiation for Settings {
    fn accepts(&self) -> Accepts {
        Accepts::VideoAndArrays
    }

    fn kernel_habits(&self) -> KernelHabits {
        KernelHabits { read_once: true, may_overrun: false }
    }

    fn untyped_samples(&self) -> ArrayType {
        values::array_type(self.sample_format)
    }
}
