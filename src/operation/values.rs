//! The types that hold properties' values, and readers for them.

use std::path::Path;
use std::sync::Arc;

use gst::prelude::*;

use crate::layout::ArrayType;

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
#[derive(Debug, Default)]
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
    pub fn new(text: Option<String>) -> Self {
        Self(text.filter(|text| !text.is_empty()).map(Assigned::new))
    }

    pub fn as_str(&self) -> Option<&str> {
        self.0.as_ref().map(|text| text.as_str())
    }

    pub fn as_path(&self) -> Option<&Path> {
        self.as_str().map(Path::new)
    }
}

/// A list property, as it was given.
pub type List = Assigned<gst::Array>;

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

/// For an enum of sample formats, whose choices are named after their types.
pub fn array_type(format: impl ToValue) -> ArrayType {
    ArrayType::named(&nick(format)).expect("each choice is named after its type")
}

/// An enum's value as a user would type it.
pub fn nick(choice: impl ToValue) -> String {
    let value = choice.to_value();
    glib::EnumValue::from_value(&value).map_or("", |(_, choice)| choice.nick()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shapes_as_people_write_them() {
        for text in ["4,8", "4x8", "(4, 8)", "[4,8,]", " <4,8> "] {
            assert_eq!(parse_shape(text), Some(vec![4, 8]), "{text}");
        }
        assert_eq!(["", "4,0", "4,,8", "-4"].map(parse_shape), [None, None, None, None]);
    }
}
