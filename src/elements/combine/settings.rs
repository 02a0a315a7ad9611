//! `cudacombine`'s properties.

use super::plan::Arithmetic;
use crate::layout::ArrayType;
use crate::operation::properties::{ANY_FLOAT, SAMPLE_FORMAT, table};
use crate::operation::values;
use crate::operation::{self, Accepts, KernelHabits, Negotiation};

/// The real ones have the numbers that they have in `cudaadd`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaCombineSampleFormat")]
pub enum SampleFormat {
    #[enum_value(name = "Unsigned 8-bit integers", nick = "u8")]
    U8,
    #[enum_value(name = "Unsigned 16-bit integers, little-endian", nick = "u16")]
    U16,
    #[enum_value(name = "Signed 16-bit integers, little-endian", nick = "s16")]
    S16,
    #[enum_value(name = "Signed 32-bit integers, little-endian", nick = "s32")]
    S32,
    #[default]
    #[enum_value(name = "32-bit floats, little-endian", nick = "f32")]
    F32,
    #[enum_value(name = "Unsigned 32-bit integers, little-endian", nick = "u32")]
    U32,
    #[enum_value(name = "64-bit floats, little-endian", nick = "f64")]
    F64,
    #[enum_value(name = "Complex, of two signed 16-bit integers", nick = "cs16")]
    Cs16,
    #[enum_value(name = "Complex, of two 32-bit floats: NumPy's complex64", nick = "cf32")]
    Cf32,
    #[enum_value(name = "Complex, of two 64-bit floats: NumPy's complex128", nick = "cf64")]
    Cf64,
    #[enum_value(
        name = "Complex, of two unsigned bytes that count from 127.5, as from an RTL-SDR",
        nick = "cu8"
    )]
    Cu8,
    #[enum_value(name = "Complex, of two signed bytes, as from a HackRF", nick = "cs8")]
    Cs8,
}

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
