//! Kinds of property that several elements have.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use gst::prelude::*;

use crate::layout::SampleType;

pub const ANY_FLOAT: RangeInclusive<f64> = f32::MIN as f64..=f32::MAX as f64;

/// The value of a `set_property` call, whose type GObject has checked.
pub fn get<'a, T: glib::value::FromValue<'a>>(value: &'a glib::Value) -> T {
    value.get().expect("GObject checks a property's type")
}

/// A number that can change while playing and follow a control binding.
pub fn number(
    name: &str,
    nick: &str,
    blurb: &str,
    range: RangeInclusive<f64>,
    default: f64,
) -> glib::ParamSpec {
    let builder = glib::ParamSpecDouble::builder(name).nick(nick).blurb(blurb);
    let builder = builder.minimum(*range.start()).maximum(*range.end()).default_value(default);
    builder.mutable_playing().controllable().build()
}

/// One of an enum's values, which can change while playing.
pub fn choice<T>(name: &str, nick: &str, blurb: &str) -> glib::ParamSpec
where
    T: StaticType
        + Default
        + glib::translate::FromGlib<i32>
        + glib::translate::IntoGlib<GlibType = i32>,
{
    glib::ParamSpecEnum::builder::<T>(name).nick(nick).blurb(blurb).mutable_playing().build()
}

pub fn text(name: &str, nick: &str, blurb: &str) -> glib::ParamSpec {
    glib::ParamSpecString::builder(name).nick(nick).blurb(blurb).mutable_playing().build()
}

/// Its items have no set type, so that both `0` and `0.0` work.
pub fn list(name: &str, nick: &str, blurb: &str) -> glib::ParamSpec {
    gst::ParamSpecArray::builder(name).nick(nick).blurb(blurb).mutable_playing().build()
}

/// Any finite number, whichever type GStreamer's parser gave it.
pub fn as_number(value: &glib::Value) -> Option<f64> {
    let number = value.transform::<f64>().ok()?.get::<f64>().ok()?;
    number.is_finite().then_some(number)
}

/// `None` unless every item is a number.
pub fn as_numbers(items: &[glib::SendValue]) -> Option<Vec<f64>> {
    items.iter().map(|item| as_number(item)).collect()
}

/// Lengths above 0, as `256,256,8`, `256x256x8` or NumPy's `(256, 256, 8)`.
pub fn parse_shape(text: &str) -> Option<Vec<usize>> {
    let list = text.trim().trim_matches(['(', ')', '[', ']', '<', '>']).trim_end_matches(',');
    list.split([',', 'x']).map(|side| side.trim().parse().ok().filter(|side| *side > 0)).collect()
}

/// The value as a user would type it.
pub fn printed(value: &glib::Value) -> String {
    value.serialize().map_or_else(|_| format!("{value:?}"), Into::into)
}

/// A property's value, which equals only its own clones. So setting a file name again reads the
/// file again, and comparing settings on every frame costs nothing.
#[derive(Debug)]
pub struct Assigned<T>(Arc<T>);

impl<T> Assigned<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> From<&Arc<T>> for Assigned<T> {
    fn from(value: &Arc<T>) -> Self {
        Self(value.clone())
    }
}

impl<T> Clone for Assigned<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Assigned<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> std::ops::Deref for Assigned<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.0
    }
}

/// A string property. Empty counts as unset.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Text(Option<Assigned<String>>);

impl Text {
    pub fn from_value(value: &glib::Value) -> Self {
        Self(get::<Option<String>>(value).filter(|text| !text.is_empty()).map(Assigned::new))
    }

    pub fn as_str(&self) -> Option<&str> {
        self.0.as_ref().map(|text| text.as_str())
    }

    pub fn as_path(&self) -> Option<&Path> {
        self.as_str().map(Path::new)
    }

    pub fn to_value(&self) -> glib::Value {
        self.as_str().to_value()
    }
}

/// A list property, as it was given.
#[derive(Clone, Debug, PartialEq)]
pub struct List(Assigned<gst::Array>);

impl Default for List {
    fn default() -> Self {
        Self(Assigned::new(gst::Array::default()))
    }
}

impl List {
    pub fn from_value(value: &glib::Value) -> Self {
        Self(Assigned::new(get(value)))
    }

    pub fn items(&self) -> &[glib::SendValue] {
        self.0.as_slice()
    }

    pub fn to_value(&self) -> glib::Value {
        self.0.to_value()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaSampleFormat")]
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
}

impl SampleFormat {
    pub fn param_spec() -> glib::ParamSpec {
        glib::ParamSpecEnum::builder::<Self>("sample-format")
            .nick("Sample format")
            .blurb("How to read application/octet-stream and buffers without caps")
            .mutable_ready()
            .build()
    }

    pub fn sample_type(self) -> SampleType {
        match self {
            Self::U8 => SampleType::U8,
            Self::U16 => SampleType::U16,
            Self::S16 => SampleType::S16,
            Self::S32 => SampleType::S32,
            Self::F32 => SampleType::F32,
            Self::U32 => SampleType::U32,
            Self::F64 => SampleType::F64,
        }
    }
}
