//! The caps of an element's output.

use gst_video::{VideoFormat, VideoFormatInfo};

use crate::failure::{Failure, Result};
use crate::format::{Format, caps};
use crate::memory::KINDS;

const VIDEO_TYPES: [&str; 2] = ["video/x-raw", "video/x-bayer"];
const PICTURE_FIELDS: [&str; 3] = ["format", "width", "height"];
const COLOUR_FIELDS: [&str; 2] = ["colorimetry", "chroma-site"];

pub enum Output {
    Same,
    /// The fields that it leaves out follow the input, and so does the memory unless it is named.
    Video(gst::Structure, gst::CapsFeatures),
    /// Bytes or audio. The caps are exact once the input says enough.
    Arrays(gst::Caps),
}

impl Output {
    /// The caps that could come out for `inputs`, the best first.
    pub fn downstream(&self, inputs: &gst::Caps) -> gst::Caps {
        let mut outputs = gst::Caps::new_empty();
        match self {
            Self::Same => return inputs.clone(),
            Self::Arrays(_) if inputs.is_empty() => {}
            Self::Arrays(caps) => outputs = caps.clone(),
            Self::Video(wanted, named) => {
                for (input, memory) in inputs.iter_with_features() {
                    let picture = overlay(input, wanted);
                    for features in memories(named, memory) {
                        outputs.merge_structure_full(picture.clone(), Some(features));
                    }
                }
            }
        }
        outputs
    }

    /// The caps that could go in for `outputs`, or more.
    pub fn upstream(&self, outputs: &gst::Caps) -> gst::Caps {
        let mut inputs = gst::Caps::new_empty();
        match self {
            Self::Same => return outputs.clone(),
            Self::Video(wanted, _) if !outputs.is_any() => {
                // What follows the input is passed on, so that a source can oblige.
                for output in outputs.iter().filter(|output| output.name() == wanted.name()) {
                    let mut input = output.to_owned();
                    wanted.fields().for_each(|field| input.remove_field(field));
                    input.remove_fields(COLOUR_FIELDS);
                    inputs.merge(in_any_memory(&input));
                }
                if inputs.is_empty() {
                    return inputs;
                }
                inputs.merge(caps::arrays());
            }
            _ => inputs = gst::Caps::new_any(),
        }
        inputs
    }

    /// Refuses an input that cannot fill in what the caps leave out.
    pub fn check(&self, input: &Format) -> Result<()> {
        let Self::Video(wanted, _) = self else { return Ok(()) };
        let given = input
            .caps
            .as_ref()
            .filter(|_| input.video.is_some())
            .and_then(|caps| caps.structure(0));
        let rates =
            [given, Some(wanted.as_ref())].map(|caps| caps?.get::<gst::Fraction>("framerate").ok());
        if let [Some(own), Some(other)] = rates
            && own != other
        {
            return Err(Failure::settings(format!(
                "output-caps has the framerate {other}, but each of {own} inputs a second makes one output. Use videorate"
            )));
        }
        let follows = |field: &str| {
            given.is_some_and(|given| field != "format" || given.name() == wanted.name())
        };
        match PICTURE_FIELDS.into_iter().find(|&field| !wanted.has_field(field) && !follows(field))
        {
            Some(field) => Err(Failure::settings(format!(
                "output-caps needs a {field}, since the input is {input}"
            ))),
            None => Ok(()),
        }
    }
}

/// The picture that `structure` describes, as raw video or Bayer, and wherever it lies.
pub fn in_any_memory(structure: &gst::StructureRef) -> gst::Caps {
    let mut caps = gst::Caps::new_empty();
    for name in VIDEO_TYPES {
        let mut renamed = structure.to_owned();
        renamed.set_name(name);
        caps.merge_structure_full(renamed, Some(gst::CapsFeatures::new_any()));
    }
    caps
}

fn overlay(input: &gst::StructureRef, wanted: &gst::StructureRef) -> gst::Structure {
    let mut output = wanted.to_owned();
    if !VIDEO_TYPES.contains(&input.name().as_str()) {
        let rate = wanted.get("framerate").unwrap_or(gst::Fraction::new(0, 1));
        output.set("framerate", rate);
        return output;
    }
    let is_yuv = |caps: &gst::StructureRef| {
        let format = caps.get("format").map_or(VideoFormat::Unknown, VideoFormat::from_string);
        format != VideoFormat::Unknown && VideoFormatInfo::from_format(format).is_yuv()
    };
    let keeps_colours = !wanted.has_field("format") || (is_yuv(input) && is_yuv(wanted));
    for (field, value) in input.iter().filter(|(field, _)| !wanted.has_field(*field)) {
        let carries_over = match field.as_str() {
            "format" => input.name() == wanted.name(),
            field => keeps_colours || !COLOUR_FIELDS.contains(&field),
        };
        if carries_over {
            output.set_value(field, value.clone());
        }
    }
    output
}

/// The kind that `wanted` names, or else the input's before the others.
fn memories(wanted: &gst::CapsFeaturesRef, input: &gst::CapsFeaturesRef) -> Vec<gst::CapsFeatures> {
    let has_name =
        KINDS.iter().any(|kind| kind.feature().is_some_and(|name| wanted.contains(name)));
    let all = KINDS
        .iter()
        .rev()
        .map(|kind| (kind.feature().unwrap_or("memory:SystemMemory"), kind.prefers_like_input()));
    let mut kinds: Vec<_> = all.filter(|(name, _)| !has_name || wanted.contains(*name)).collect();
    kinds.sort_by_key(|(name, prefers_like_input)| (!input.contains(*name), *prefers_like_input));
    kinds.into_iter().map(|(name, _)| gst::CapsFeatures::new([name])).collect()
}
