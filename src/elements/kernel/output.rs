//! The `output-caps` and `output-array` properties.

use crate::failure::{Failure, Result};
use crate::format::caps;
use crate::layout::{ArrayType, MAX_SIDE};
use crate::memory::{KINDS, SYSTEM};
use crate::operation::values::parse_shape;
use crate::operation::{Accepts, Output};

const MOST_ARRAY_BYTES: usize = 1 << 30;

pub fn from_caps(caps: &gst::Caps) -> Result<Output> {
    let [mut known, others] = Accepts::Video.caps(&[SYSTEM]);
    known.merge(others);
    let is_known = |(structure, _): &(&gst::StructureRef, _)| {
        known.can_intersect(&gst::Caps::from((*structure).to_owned()))
    };
    let Some((structure, features)) =
        caps.iter_with_features().next().filter(|first| caps.size() == 1 && is_known(first))
    else {
        return Err(Failure::settings(format!(
            "output-caps \"{caps}\" is not one of the video formats that gst-inspect-1.0 lists, with sides of at most {MAX_SIDE}. Write it as \"video/x-raw,format=RGB,width=224,height=224\""
        )));
    };
    let format = structure.get::<&str>("format").ok();
    let named =
        KINDS.iter().find(|kind| kind.feature().is_some_and(|name| features.contains(name)));
    if named.zip(format).is_some_and(|(kind, format)| !kind.holds(format)) {
        return Err(Failure::settings(format!(
            "output-caps \"{caps}\" asks for memory that cannot hold that format here. Leave {features} out, or choose another format"
        )));
    }
    Ok(Output::Video(structure.to_owned(), features.to_owned()))
}

pub fn from_array(text: &str) -> Result<Output> {
    let parsed = text
        .split_once(':')
        .and_then(|(name, shape)| ArrayType::named(name.trim()).zip(parse_shape(shape)));
    let Some((array_type, shape)) = parsed else {
        return Err(Failure::settings(format!(
            "output-array \"{text}\" is not a type and a shape. Write it as \"f32:3,224,224\", with u8, u16, s16, u32, s32, f32 or f64"
        )));
    };
    let bytes = shape.iter().fold(array_type.bytes(), |bytes, side| bytes.saturating_mul(*side));
    if bytes > MOST_ARRAY_BYTES {
        return Err(Failure::settings(format!(
            "output-array \"{text}\" has {bytes} bytes, over the limit of 1 GiB"
        )));
    }
    Ok(Output::Arrays(caps::shaped(array_type, &shape)))
}
