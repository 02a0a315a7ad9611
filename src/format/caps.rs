//! The caps of audio and arrays.

use crate::layout::{ArrayType, MAX_CHANNELS, SampleType};

pub const AUDIO: [(&str, SampleType); 3] =
    [("F32LE", SampleType::F32), ("S32LE", SampleType::S32), ("S16LE", SampleType::S16)];

pub fn arrays() -> gst::Caps {
    let mut caps = audio();
    caps.merge(bytes());
    caps
}

pub fn audio() -> gst::Caps {
    gst::Caps::builder("audio/x-raw")
        .field("format", gst::List::new(AUDIO.map(|(name, _)| name)))
        .field("layout", "interleaved")
        .field("rate", gst::IntRange::new(1, i32::MAX))
        .field("channels", gst::IntRange::new(1, MAX_CHANNELS as i32))
        .build()
}

pub fn bytes() -> gst::Caps {
    gst::Caps::new_empty_simple("application/octet-stream")
}

/// Bytes that are arrays of one type and shape.
pub fn shaped(array_type: ArrayType, shape: &[usize]) -> gst::Caps {
    let mut caps = bytes();
    caps.make_mut().set("sample-format", array_type.to_string());
    caps.make_mut().set("shape", gst::Array::new(shape.iter().map(|side| *side as i32)));
    caps
}
