//! `cudafft`'s properties.

use super::plan::{MOST_POINTS, Quantity, Transform};
use super::window::Taper;
use crate::failure::{Failure, Result};
use crate::files::NamedFile;
use crate::format::{Format, caps};
use crate::layout::{ArrayType, Layout};
use crate::operation::properties::table;
use crate::operation::values::{self, Text, parse_shape};
use crate::operation::{self, Accepts, Negotiation, Output, SlidingWindow};

const DEFAULT_SHAPE: &str = "1024";
/// The field of the caps that marks the spectrum of real numbers.
const HALVED: &str = "halved";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaFftDirection")]
pub enum Direction {
    #[default]
    #[enum_value(name = "Unscaled")]
    Forward,
    #[enum_value(name = "Divided by the number of points, as numpy.fft.ifftn")]
    Inverse,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaFftSampleFormat")]
pub enum NumberFormat {
    #[enum_value(name = "Unsigned 8-bit integers", nick = "u8")]
    U8,
    #[enum_value(name = "Unsigned 16-bit integers", nick = "u16")]
    U16,
    #[enum_value(name = "Signed 16-bit integers", nick = "s16")]
    S16,
    #[enum_value(name = "Unsigned 32-bit integers", nick = "u32")]
    U32,
    #[enum_value(name = "Signed 32-bit integers", nick = "s32")]
    S32,
    #[default]
    #[enum_value(name = "32-bit floats", nick = "f32")]
    F32,
    #[enum_value(name = "64-bit floats", nick = "f64")]
    F64,
    #[enum_value(name = "Complex, of two signed 16-bit integers", nick = "cs16")]
    Cs16,
    #[enum_value(name = "Complex, of two 32-bit floats: NumPy's complex64", nick = "cf32")]
    Cf32,
    #[enum_value(name = "Complex, of two 64-bit floats: NumPy's complex128", nick = "cf64")]
    Cf64,
}

#[derive(Clone, Default)]
pub struct Settings {
    shape: Text,
    size: Text,
    pub taper: Taper,
    pub window_location: Text,
    hop: u32,
    direction: Direction,
    shift: bool,
    quantity: Quantity,
    sample_format: NumberFormat,
}

fn lengths(property: &str, text: &str) -> Result<Vec<usize>> {
    parse_shape(text).filter(|sides| sides.len() <= 3).ok_or_else(|| {
        Failure::settings(format!(
            "{property} \"{text}\" is not one to three whole numbers above 0. Write it as \"1024\" or \"256,256,8\""
        ))
    })
}

impl Settings {
    /// As far as no caps could make them right.
    pub fn check_lengths(&self) -> Result<()> {
        // Caps may give any shape that the size holds.
        let shape = self.shape.as_str().map_or(&self.size, |_| &self.shape).clone();
        self.size.as_str().map(|text| lengths("size", text)).transpose()?;
        Self { shape, ..self.clone() }.transform(&Format::untyped(self.untyped_samples())).map(drop)
    }

    pub fn window_file(&self) -> Result<Option<NamedFile<'_>>> {
        let Some(path) = self.window_location.as_path() else { return Ok(None) };
        if self.taper != Taper::None {
            return Err(Failure::settings("Both window and window-location are set. Unset one"));
        }
        NamedFile::find("window-location", path).map(Some)
    }

    pub fn transform(&self, input: &Format) -> Result<Transform> {
        let fields = input.caps.as_ref().and_then(|caps| caps.structure(0));
        if self.direction == Direction::Inverse
            && fields.is_some_and(|fields| fields.has_field(HALVED))
        {
            return Err(Failure::settings(
                "The input is the halved spectrum of real numbers, which has no inverse here. Give the forward transform complex numbers",
            ));
        }
        let shape = match self.shape.as_str() {
            None if (1..=3).contains(&input.shape.len()) => input.shape.clone(),
            text => lengths("shape", text.unwrap_or(DEFAULT_SHAPE))?,
        };
        let size = self.size.as_str().map_or(Ok(shape.clone()), |text| lengths("size", text))?;
        if size.len() != shape.len() || size.iter().zip(&shape).any(|(size, side)| size < side) {
            return Err(Failure::settings(format!(
                "size {size:?} does not hold the shape {shape:?}. Give each axis a length that is no shorter"
            )));
        }
        let audio_channels = match input.layout {
            Layout::Array { channels, .. } if !input.is_bytes() => Some(channels),
            _ => None,
        };
        let points = size
            .iter()
            .fold(audio_channels.unwrap_or(1), |points, side| points.saturating_mul(*side));
        if points > MOST_POINTS {
            return Err(Failure::settings(format!(
                "The transform has {points} points in all its channels, over the limit of {MOST_POINTS}. Use a smaller size"
            )));
        }
        if shape.len() > 1 && (self.hop > 0 || audio_channels.is_some()) {
            return Err(Failure::settings(format!(
                "hop and audio are for one dimension, but the shape is {shape:?}. Give one length"
            )));
        }
        Ok(Transform {
            input: input.array_type(),
            audio_channels,
            hop: if self.hop > 0 { self.hop as usize } else { shape.iter().product() },
            shape,
            size,
            is_inverse: self.direction == Direction::Inverse,
            shifts: self.shift,
            quantity: self.quantity,
        })
    }
}

impl operation::Settings for Settings {
    table! { Settings:
        shape: text("shape", "Shape",
            "Of each array: one to three lengths in C order, as in \"256,256,8\". Unset, it is 1024, or the shape in the input's caps").when_stopped(),
        size: text("size", "Size",
            "The transform's lengths, with at most 2^27 points; zeros are appended to reach them. Unset, it is the shape").when_stopped(),
        taper: choice("window", "Window", "What to multiply every axis by"),
        window_location: text("window-location", "Window file",
            "An array of the shape to multiply by instead: .npy, or raw in the input's type"),
        hop: whole("hop", "Hop",
            "In one dimension, the samples from one transform's start to the next. 0 is the shape's length", 0..=MOST_POINTS as u32).when_stopped(),
        direction: choice("direction", "Direction",
            "Forward, real input gives only the first half of the last axis, as numpy.fft.rfftn").when_stopped(),
        shift: switch("shift", "Shift",
            "Whether the spectrum has zero frequency in the middle of each axis that is not halved"),
        quantity: choice("output", "Output", "What to give of each bin").when_stopped(),
        sample_format: choice("sample-format", "Sample format",
            "How to read little-endian bytes whose caps do not say").when_stopped(),
    }

    fn salvage(&self, last_good: &Self) -> Self {
        Self { shift: self.shift, ..last_good.clone() }
    }
}

impl Negotiation for Settings {
    fn accepts(&self) -> Accepts {
        Accepts::Arrays
    }

    fn untyped_samples(&self) -> ArrayType {
        values::array_type(self.sample_format)
    }

    fn output(&self, input: Option<&Format>) -> Result<Output> {
        let Some(transform) = input.map(|input| self.transform(input)).transpose()? else {
            return Ok(Output::Arrays(caps::bytes()));
        };
        let (array_type, shape) = transform.output();
        let mut caps = caps::shaped(array_type, &shape);
        if transform.is_real() && array_type.is_complex {
            caps.make_mut().set(HALVED, true);
        }
        Ok(Output::Arrays(caps))
    }

    fn windows(&self, input: &Format) -> Option<SlidingWindow> {
        Some(self.transform(input).ok()?.windows())
    }
}
