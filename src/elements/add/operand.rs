//! Reads `cudaadd`'s second array from a file or a buffer.

use std::fmt::Display;

use super::plan::Operand;
use crate::failure::{Failure, Result};
use crate::files::{Audio, NamedFile, frame};
use crate::format::Format;
use crate::headroom;
use crate::layout::{Layout, PackedPlanes, SampleType};

pub fn from_file(file: &NamedFile, format: &Format) -> Result<Operand> {
    match format.layout {
        Layout::Video(ref layout) => {
            let (samples, pedestal) = frame::from_file(file, format, layout)?;
            Ok(Operand { samples, pedestal })
        }
        Layout::Array { sample_type, channels } => {
            let audio = format.rate.map(|rate| Audio { rate, channels });
            array(file, file.samples(sample_type, audio)?, sample_type)
        }
    }
}

pub fn from_buffer(buffer: &gst::BufferRef, format: &Format) -> Result<Operand> {
    const NAME: &str = "The operand buffer";
    headroom::require(buffer.size())?;
    match &format.layout {
        Layout::Video(layout) => {
            frame::from_buffer(&NAME, buffer, format, layout).map(Operand::from)
        }
        Layout::Array { sample_type, .. } => {
            let bytes = buffer
                .map_readable()
                .map_err(|_| Failure::settings(format!("{NAME} cannot be mapped")))?;
            array(&NAME, bytes.to_vec(), *sample_type)
        }
    }
}

fn array(name: &dyn Display, bytes: Vec<u8>, sample_type: SampleType) -> Result<Operand> {
    let length = bytes.len();
    PackedPlanes::array(bytes, sample_type).map(Operand::from).ok_or_else(|| {
        Failure::settings(format!(
            "{name} has {length} bytes, which is not one or more whole {} samples under 2 GiB. Check that it is not truncated, and sample-format or the caps",
            sample_type.name()
        ))
    })
}
