//! The words of the `arguments` property, before they are checked against a kernel.

use std::path::PathBuf;

use super::parameters::Number;
use super::sizes::{FIRST, Side, Size, plane_number};
use super::text::is_in_identifier;
use super::types::Type;
use crate::cuda::texture::{Edge, Sampling};

/// The fields that the message with the results has anyway.
pub const TIME_FIELDS: [&str; 4] = ["timestamp", "stream-time", "running-time", "duration"];

#[derive(Clone, Debug, PartialEq)]
pub enum Word {
    Plane(Side, usize),
    FrameView(Side),
    Texture(Side, usize, Sampling),
    Size(Size),
    Time,
    Frame,
    Position,
    File {
        path: PathBuf,
        follows_stream: bool,
    },
    /// A second mention needs only the name.
    Array {
        name: String,
        is_result: bool,
        form: Option<(Type, Size)>,
    },
    Number(Number),
    Parameters,
}

pub fn split(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ';']).map(str::trim).filter(|word| !word.is_empty())
}

impl Word {
    /// `None` if it is not one of ours. `pads` are the numbers of the inputs' pads.
    pub fn parse(text: &str, pads: &[u32]) -> Option<Result<Self, String>> {
        let Some(rest) = text.strip_prefix("sink_") else { return Self::about(text, FIRST) };
        let (number, word) = rest.split_once('.').unwrap_or((rest, "in"));
        let number: u32 = number.parse().ok()?;
        match pads.iter().position(|pad| *pad == number) {
            Some(input) => Self::about(word, Side::Input(input)),
            None => Some(Err(format!("names no pad. Link sink_{number} of a cudakernelmux"))),
        }
    }

    fn about(text: &str, input: Side) -> Option<Result<Self, String>> {
        let (head, details) = text.split_once(':').unwrap_or((text, ""));
        let planes = [
            ("in", input),
            ("previous", Side::Previous),
            ("out", Side::Output),
            ("inout", Side::Output),
        ];
        if let Some((side, plane)) =
            planes.iter().find_map(|(stem, side)| Some((*side, plane_number(text, stem)?)))
        {
            return Some(Ok(Self::Plane(side, plane)));
        }
        let (side, name) =
            head.strip_prefix("previous-").map_or((input, head), |name| (Side::Previous, name));
        if let Some(plane) = plane_number(name, "texture") {
            return Some(sampling(details).map(|sampling| Self::Texture(side, plane, sampling)));
        }
        Some(Ok(match (text, head) {
            ("in-frame", _) => Self::FrameView(input),
            ("previous-frame", _) => Self::FrameView(Side::Previous),
            ("out-frame", _) => Self::FrameView(Side::Output),
            ("time", _) => Self::Time,
            ("frame", _) => Self::Frame,
            ("position", _) => Self::Position,
            ("parameters", _) => Self::Parameters,
            (_, "file" | "stream") if head != text => {
                Self::File { path: details.trim().into(), follows_stream: head == "stream" }
            }
            (_, "state" | "result") if head != text => return Some(array(head, details)),
            _ => {
                Number::parse(text).map(Self::Number).or(Size::parse(text, input).map(Self::Size))?
            }
        }))
    }
}

fn sampling(details: &str) -> Result<Sampling, String> {
    let mut sampling = Sampling::default();
    for detail in details.split_terminator(':').map(str::trim) {
        match detail {
            "linear" => sampling.is_linear = true,
            "normalized" => sampling.is_normalized = true,
            "float" => sampling.reads_floats = true,
            "wrap" => sampling.edge = Edge::Wrap,
            "mirror" => sampling.edge = Edge::Mirror,
            "border" => sampling.edge = Edge::Border,
            _ => return Err("is no kind of texture. After a colon, use linear, normalized, float, wrap, mirror or border".into()),
        }
    }
    if matches!(sampling.edge, Edge::Wrap | Edge::Mirror) && !sampling.is_normalized {
        return Err("can wrap or mirror only with coordinates from 0 to 1. Add :normalized".into());
    }
    Ok(sampling)
}

fn array(head: &str, details: &str) -> Result<Word, String> {
    let parts: Vec<_> = details.split(':').map(str::trim).collect();
    let misspelt = || {
        format!(
            "is not {head}:NAME:TYPE:LENGTH, as in {head}:sums:f32:256 or {head}:mean:f32:pixels"
        )
    };
    let form = match parts[1..] {
        [] => None,
        [element, length] => {
            let length = Size::parse(length, FIRST).filter(|length| !length.is_stride());
            Some(Type::named(element).zip(length).ok_or_else(misspelt)?)
        }
        _ => return Err(misspelt()),
    };
    let name = parts[0];
    if !name.starts_with(|c: char| c.is_ascii_alphabetic())
        || !name.chars().all(|c| is_in_identifier(c) || c == '-')
    {
        return Err(misspelt());
    }
    if TIME_FIELDS.contains(&name) || name == "pad-index" {
        return Err("has the name of one of the message's own fields. Rename it".into());
    }
    Ok(Word::Array { name: name.into(), is_result: head == "result", form })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_known_refused_or_not_ours() {
        let parse = |text| Word::parse(text, &[0, 3]);
        assert_eq!(parse("sink_3.in1"), Some(Ok(Word::Plane(Side::Input(1), 1))));
        assert_eq!(parse("-2"), Some(Ok(Word::Number(Number::Integer(-2)))));
        for text in ["sink_1", "texture:wrap", "state:a:f32", "result:duration:f32:1"] {
            assert!(matches!(parse(text), Some(Err(_))), "{text}");
        }
        assert_eq!(["gain", "file", "sink_x"].map(parse), [None, None, None]);
    }
}
