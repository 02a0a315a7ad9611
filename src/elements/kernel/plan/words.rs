//! The words of the `arguments` property, before they are checked against a kernel.

use std::path::PathBuf;

use super::parameters::{Number, Parameters, Value};
use super::sizes::{FIRST, Side, Size, plane_number};
use super::text::is_in_identifier;
use super::types::Type;
use crate::cuda::texture::{Edge, Sampling};

/// The fields that the message with the results has anyway.
pub const TIME_FIELDS: [&str; 4] = ["timestamp", "stream-time", "running-time", "duration"];
/// A parameter with one of these names is refused as an argument. One with the name of any other word,
/// such as `pixels`, is used in that word's place.
const RESERVED: [&str; 10] =
    ["in", "out", "inout", "count", "width", "height", "stride", "time", "frame", "position"];

/// One item of the list.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub text: String,
    /// The 1 of `sink_1.width`. Until the term is bound, its word speaks of the first input.
    pub pad: Option<u32>,
    pub word: Result<Word, String>,
}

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
    List(Vec<Number>),
    Parameters,
    /// Red's place in a mosaic, on this axis.
    Red(Side, usize),
}

pub fn parse(list: &str, parameters: &Parameters) -> Vec<Term> {
    let term = |text: &str| {
        let (head, rest) = text.split_once('.').unwrap_or((text, "in"));
        let pad = head.strip_prefix("sink_").and_then(|number| number.parse().ok());
        let word = match parameters.get(text) {
            Some(_) if RESERVED.contains(&text) => Err("is both a built-in name and one of parameters. Rename the parameter".into()),
            Some(Value::Number(number)) => Ok(Word::Number(*number)),
            Some(Value::List(numbers)) => Ok(Word::List(numbers.clone())),
            Some(Value::File(path)) => Ok(Word::File { path: path.clone(), follows_stream: false }),
            None => Word::parse(if pad.is_some() { rest } else { text }).unwrap_or_else(|| {
                Err("is unknown. Use a number, a name from parameters, or one of the words that gst-inspect-1.0 lists, such as in, out, count or file:PATH".into())
            }),
        };
        Term { text: text.into(), pad, word }
    };
    list.split(',').map(str::trim).filter(|text| !text.is_empty()).map(term).collect()
}

impl Term {
    /// `pads` are the numbers of the inputs' pads.
    pub fn word_for(&self, pads: &[u32]) -> Result<Word, String> {
        let mut word = self.word.clone()?;
        let Some(number) = self.pad else { return Ok(word) };
        let input = pads.iter().position(|pad| *pad == number);
        let input =
            input.ok_or_else(|| format!("names no pad. Link sink_{number} of a cudakernelmux"))?;
        if let Word::Plane(side, _)
        | Word::FrameView(side)
        | Word::Texture(side, ..)
        | Word::Red(side, _)
        | Word::Size(Size { of: Some((side, _)), .. }) = &mut word
        {
            match side {
                Side::Input(place) => *place = input,
                Side::Previous if input > 0 => return Err("is not kept: only the pad with the lowest number has a previous buffer. Link the stream there, or copy it to a state:".into()),
                _ => {}
            }
        }
        Ok(word)
    }
}

impl Word {
    pub fn is_previous(&self) -> bool {
        matches!(
            self,
            Self::Plane(Side::Previous, _)
                | Self::FrameView(Side::Previous)
                | Self::Texture(Side::Previous, ..)
        )
    }

    /// `None` if it is not one of ours.
    fn parse(text: &str) -> Option<Result<Self, String>> {
        let (head, details) = text.split_once(':').unwrap_or((text, ""));
        let planes = [
            ("in", FIRST),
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
            head.strip_prefix("previous-").map_or((FIRST, head), |name| (Side::Previous, name));
        if let Some(plane) = plane_number(name, "texture") {
            return Some(sampling(details).map(|sampling| Self::Texture(side, plane, sampling)));
        }
        Some(Ok(match (text, head) {
            ("in-frame", _) => Self::FrameView(FIRST),
            ("previous-frame", _) => Self::FrameView(Side::Previous),
            ("out-frame", _) => Self::FrameView(Side::Output),
            ("red-x", _) => Self::Red(FIRST, 0),
            ("red-y", _) => Self::Red(FIRST, 1),
            ("time", _) => Self::Time,
            ("frame", _) => Self::Frame,
            ("position", _) => Self::Position,
            ("parameters", _) => Self::Parameters,
            (_, "file" | "stream") if head != text => {
                Self::File { path: details.trim().into(), follows_stream: head == "stream" }
            }
            (_, "state" | "result") if head != text => return Some(array(head, details)),
            _ => Number::parse(text).map(Self::Number).or(Size::parse(text).map(Self::Size))?,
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
            let length = Size::parse(length).filter(|length| !length.is_stride());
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
