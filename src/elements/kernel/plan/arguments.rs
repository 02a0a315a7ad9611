//! The `arguments` property: what each of a kernel's parameters receives.

use std::path::PathBuf;

use super::signature::{Kind, Parameter, Sign, Signature};
use super::{Number, Parameters};
use crate::layout::Layout;

/// The size of `Frame` in kernels/kernel/rscuda.h.
pub const FRAME_VIEW_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Input,
    Output,
}

/// What is known only once there is a buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fact {
    Count,
    Width,
    Height,
    Stride(usize),
    Time,
    Frame,
    Position,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Plane(Side, usize),
    File(PathBuf),
    FrameView(Side),
    Fact(Fact),
    /// One of `parameters`, or all of them, as the kernel takes it.
    Bytes(Vec<u8>),
}

/// Arguments that have been checked against a kernel's signature.
#[derive(Clone, Debug)]
pub struct Binding {
    pub signature: Signature,
    pub arguments: Vec<Argument>,
}

impl Binding {
    /// Without `list`, the kernel must take two frame views and perhaps the parameters.
    pub fn new(
        signature: &Signature,
        list: Option<&str>,
        parameters: &Parameters,
        layout: &Layout,
    ) -> Result<Self, String> {
        let implied = ["in-frame", "out-frame", "parameters"];
        let words: Vec<&str> = match list {
            Some(list) => list
                .trim()
                .trim_end_matches(',')
                .split(',')
                .map(str::trim)
                .filter(|_| !list.trim().is_empty())
                .collect(),
            None => implied[..signature.parameters.len().clamp(2, 3)].into(),
        };
        let mismatch = |problem: String| {
            let given =
                if list.is_some() { "arguments is" } else { "arguments is not set, which means" };
            format!("{problem}. The kernel is {signature}, and {given} \"{}\"", words.join(", "))
        };
        if words.len() != signature.parameters.len() {
            return Err(mismatch(format!(
                "The kernel takes {} arguments, not {}",
                signature.parameters.len(),
                words.len()
            )));
        }
        let bind = |(index, (word, parameter)): (usize, (&&str, &Parameter))| {
            let argument = bind(word, parameter, signature.is_mangled(), parameters, layout);
            argument.map_err(|problem| {
                mismatch(format!("Argument {}, \"{word}\", {problem}", index + 1))
            })
        };
        let arguments = words
            .iter()
            .zip(&signature.parameters)
            .enumerate()
            .map(bind)
            .collect::<Result<_, _>>()?;
        Ok(Self { signature: signature.clone(), arguments })
    }

    /// Whether the kernel is told where rows start. If not, it must get planes without padding.
    pub fn takes_strides(&self) -> bool {
        self.arguments.iter().any(|argument| matches!(argument, Argument::Fact(Fact::Stride(_))))
    }

    pub fn takes_pointers(&self) -> bool {
        self.arguments.iter().any(|argument| matches!(argument, Argument::Plane(..)))
    }

    /// Whether a thread stands for a pixel, rather than for a sample of a flat array.
    pub fn is_two_dimensional(&self) -> bool {
        let is_spatial = |argument: &Argument| {
            matches!(
                argument,
                Argument::FrameView(_)
                    | Argument::Fact(Fact::Width | Fact::Height | Fact::Stride(_))
            )
        };
        self.arguments.iter().any(is_spatial)
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.arguments.iter().filter_map(|argument| {
            if let Argument::File(path) = argument { Some(path) } else { None }
        })
    }
}

fn built_in(word: &str) -> Option<Argument> {
    let (stem, plane) = word
        .strip_suffix(['0', '1', '2', '3'])
        .map_or((word, 0), |stem| (stem, word[stem.len()..].parse().unwrap_or(0)));
    Some(match (word, stem) {
        (_, "in") => Argument::Plane(Side::Input, plane),
        // The output always starts as a copy of the input.
        (_, "out" | "inout") => Argument::Plane(Side::Output, plane),
        (_, "stride") => Argument::Fact(Fact::Stride(plane)),
        ("in-frame", _) => Argument::FrameView(Side::Input),
        ("out-frame", _) => Argument::FrameView(Side::Output),
        ("count", _) => Argument::Fact(Fact::Count),
        ("width", _) => Argument::Fact(Fact::Width),
        ("height", _) => Argument::Fact(Fact::Height),
        ("time", _) => Argument::Fact(Fact::Time),
        ("frame", _) => Argument::Fact(Fact::Frame),
        ("position", _) => Argument::Fact(Fact::Position),
        _ => Argument::File(word.strip_prefix("file:")?.trim().into()),
    })
}

fn bind(
    word: &str,
    parameter: &Parameter,
    is_mangled: bool,
    parameters: &Parameters,
    layout: &Layout,
) -> Result<Argument, String> {
    let wrong_type = |what: &str| Err(format!("is {what} but the kernel wants: {parameter}"));
    let is_struct_of = |bytes: usize| {
        matches!(parameter.kind, Kind::Struct | Kind::Unknown) && parameter.bytes == bytes
    };
    let planes = if let Layout::Video(video) = layout { video.planes.len() } else { 1 };

    let argument = match (built_in(word), parameters.get(word)) {
        (Some(_), Some(_)) => {
            return Err(
                "is both a built-in name and one of parameters. Rename the parameter".into()
            );
        }
        (Some(argument), None) => argument,
        (None, Some(number)) => return convert(number, parameter).map(Argument::Bytes),
        (None, None) if word == "parameters" && is_struct_of(parameters.packed().len()) => {
            Argument::Bytes(parameters.packed())
        }
        (None, None) if word == "parameters" => return wrong_type("the struct Parameters"),
        (None, None) => {
            return Err("is unknown. Use in, out, inout, file:PATH, count, width, height, stride, time, frame, position, or a name from parameters".into());
        }
    };
    let may_be_pointer = match parameter.kind {
        Kind::Pointer => true,
        Kind::Integer(_) if is_mangled => false,
        kind => parameter.bytes == 8 && matches!(kind, Kind::Integer(_) | Kind::Unknown),
    };
    match argument {
        Argument::Plane(_, plane) | Argument::Fact(Fact::Stride(plane)) if plane >= planes => {
            Err(format!("needs plane {plane}, but the format has only {planes}, counted from 0"))
        }
        Argument::Plane(..) | Argument::File(_) if !may_be_pointer => wrong_type("a pointer"),
        Argument::FrameView(_) if !is_struct_of(FRAME_VIEW_BYTES) => {
            wrong_type("a Frame from <rscuda.h>")
        }
        Argument::FrameView(_) if !matches!(layout, Layout::Video(_)) => Err("needs video".into()),
        Argument::Fact(Fact::Time) if matches!(parameter.kind, Kind::Integer(_)) => {
            wrong_type("a number of seconds, for a float or a double,")
        }
        Argument::Fact(_) => convert(Number::Integer(0), parameter).map(|_| argument),
        _ => Ok(argument),
    }
}

/// The number in the type that the kernel declares, or in its own where that is not known.
pub fn convert(number: Number, parameter: &Parameter) -> Result<Vec<u8>, String> {
    let real = number.as_real();
    match (parameter.kind, number, parameter.bytes) {
        (Kind::Float, _, 4) | (Kind::Unknown, Number::Real(_), 4) => {
            Ok((real as f32).to_le_bytes().into())
        }
        (Kind::Float, _, 8) | (Kind::Unknown, Number::Real(_), 8) => Ok(real.to_le_bytes().into()),
        (Kind::Integer(_) | Kind::Unknown, _, bytes @ (1 | 2 | 4 | 8)) => {
            let integer =
                if let Number::Integer(integer) = number { integer } else { real as i128 };
            let half = 1 << (8 * bytes - 1);
            let range = match parameter.kind {
                Kind::Integer(Sign::Boolean) => 0..2,
                Kind::Integer(Sign::Signed) => -half..half,
                Kind::Integer(Sign::Unsigned) => 0..2 * half,
                _ => -half..2 * half,
            };
            let fits = range.contains(&integer) && real.fract() == 0.0;
            fits.then(|| integer.to_le_bytes()[..bytes].into())
                .ok_or_else(|| format!("is {real}, which does not fit the kernel's {parameter}"))
        }
        _ => Err(format!("is a number but the kernel wants: {parameter}")),
    }
}
