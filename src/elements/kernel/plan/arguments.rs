//! The `arguments` property: what each of a kernel's parameters receives.

use std::path::PathBuf;

use super::parameters::{Number, Parameters};
use super::signature::{Parameter, Signature};
use super::sizes::{FIRST, Measure, Side, Size};
use super::types::{Kind, Type};
use super::words::{self, Term, Word};
use crate::cuda::texture::Sampling;
use crate::layout::{Layout, SampleType};
use crate::operation::Formats;

/// The size of `Frame` in kernels/kernel/rscuda.h.
pub const FRAME_VIEW_BYTES: usize = 208;

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Plane(Side, usize),
    FrameView(Side),
    Texture(Side, usize, Sampling),
    Size(Size),
    Time,
    Frame,
    Position,
    /// By its place in [`Scope::files`].
    File {
        index: usize,
        follows_stream: bool,
    },
    /// By its place in [`Scope::arrays`].
    Array(usize),
    /// A number, or all the parameters, as the kernel takes it.
    Bytes(Vec<u8>),
}

/// A `state:` or a `result:`.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub name: String,
    pub is_result: bool,
    pub element: Type,
    pub length: Size,
}

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    pub path: PathBuf,
    /// What the kernel reads it as, if that is known.
    pub sample_type: Option<SampleType>,
}

/// What all the passes have in common.
pub struct Scope<'a> {
    pub parameters: &'a Parameters,
    pub formats: &'a Formats,
    pub arrays: Vec<Array>,
    pub files: Vec<File>,
}

impl Scope<'_> {
    fn layout(&self, side: Side) -> &Layout {
        &side.format(self.formats).layout
    }

    /// Whether it is video, or an array with a shape of several dimensions.
    pub fn has_rows(&self, side: Side) -> bool {
        let format = side.format(self.formats);
        format.video.is_some() || format.shape.len() > 1
    }

    /// Whether the words for one side's sizes hold for the other too.
    pub fn are_alike(&self, a: Side, b: Side) -> bool {
        a == b
            || (self.layout(a) == self.layout(b)
                && !(self.formats.reshapes && a.max(b) == Side::Output))
    }

    /// Without `list`, the kernel must take a view of each input, one of the output, and perhaps the
    /// parameters.
    pub fn bind(
        &mut self,
        kernel: &Signature,
        list: Option<&[Term]>,
    ) -> Result<Vec<Argument>, String> {
        let others = self.formats.pads[1..].iter().map(|pad| format!("sink_{pad}.in-frame, "));
        let mut implied = format!("in-frame, {}out-frame", others.collect::<String>());
        if kernel.parameters.len() > self.formats.pads.len() + 1 {
            implied.push_str(", parameters");
        }
        let is_bare = list.is_none() && kernel.parameters.is_empty();
        let implied = words::parse(if is_bare { "" } else { &implied }, self.parameters);
        let terms = list.unwrap_or(&implied);
        let words: Vec<_> = terms.iter().map(|term| term.text.as_str()).collect();
        let mismatch = |problem: String| {
            let given =
                if list.is_some() { "arguments is" } else { "arguments is not set, which means" };
            format!("{problem}. The kernel is {kernel}, and {given} \"{}\"", words.join(", "))
        };
        let about = |index: usize, problem: String| {
            mismatch(format!("Argument {}, \"{}\", {problem}", index + 1, words[index]))
        };
        if words.len() != kernel.parameters.len() {
            return Err(mismatch(format!(
                "The kernel takes {} arguments, not {}",
                kernel.parameters.len(),
                words.len()
            )));
        }
        let is_texture = |term: &Term| matches!(term.word, Ok(Word::Texture(..)));
        if kernel.habits.as_ref().is_some_and(|habits| !habits.texture_reads.is_empty())
            && !terms.iter().any(is_texture)
        {
            return Err(mismatch(
                "The kernel reads a texture, but no argument is one. Write texture".into(),
            ));
        }
        let bind = |(index, term): (usize, &Term)| {
            let word = term.word_for(&self.formats.pads);
            word.and_then(|word| self.bind_one(kernel, index, word))
                .map_err(|problem| about(index, problem))
        };
        let mut arguments = terms.iter().enumerate().map(bind).collect::<Result<Vec<_>, _>>()?;
        for index in 0..arguments.len() {
            if let Argument::Size(Size { of: Some((side, Measure::Count)), fraction: None }) =
                arguments[index]
            {
                arguments[index] = Argument::Size(self.elements(kernel, &arguments, side));
            }
        }
        let reads_floats = |argument: &Argument| matches!(argument, Argument::Texture(.., how) if how.reads_floats);
        if texture_floats(kernel).contains(&true) && !arguments.iter().any(reads_floats) {
            return Err(mismatch("The kernel reads textures both as integers and as floats. Write texture:float for the latter".into()));
        }
        Ok(arguments)
    }

    /// A side's size in the widest of the types that the kernel's pointers to it, or to its like, are declared with.
    pub fn elements(&self, kernel: &Signature, arguments: &[Argument], side: Side) -> Size {
        let pointers = arguments.iter().zip(&kernel.parameters).filter(
            |(argument, _)| matches!(argument, Argument::Plane(other, _) if self.are_alike(side, *other)),
        );
        let widest =
            pointers.filter_map(|(_, parameter)| parameter.element).map(Type::total_bytes).max();
        Size::of(side, widest.map_or(Measure::Count, Measure::Elements))
    }

    fn bind_one(
        &mut self,
        kernel: &Signature,
        index: usize,
        word: Word,
    ) -> Result<Argument, String> {
        let Parameter { passed_as, element, .. } = kernel.parameters[index];
        let wrong_type = |what: &str| Err(format!("is {what} but the kernel wants: {passed_as}"));
        let is_struct_of = |bytes: usize| {
            matches!(passed_as.kind, Kind::Struct | Kind::Unknown) && passed_as.bytes == bytes
        };
        let may_be_pointer = match passed_as.kind {
            Kind::Pointer => true,
            Kind::Integer(_) if kernel.is_mangled() => false,
            kind => passed_as.bytes == 8 && matches!(kind, Kind::Integer(_) | Kind::Unknown),
        };
        let is_number = || passed_as.encode(Number::Integer(0));
        Ok(match word {
            Word::Texture(side, plane, sampling)
                if passed_as.kind != Kind::Pointer && passed_as.bytes == 8 =>
            {
                self.check_plane(side, plane)?;
                Argument::Texture(side, plane, self.sampling(side, plane, sampling, kernel)?)
            }
            Word::Texture(..) => return wrong_type("a cudaTextureObject_t"),
            Word::List(numbers) => {
                // A struct of numbers is taken to hold what they look like.
                match element.unwrap_or(Type { lanes: numbers.len(), ..Type::as_written(&numbers) })
                {
                    vector
                        if vector.lanes == numbers.len() && is_struct_of(vector.total_bytes()) =>
                    {
                        Argument::Bytes(vector.encode_all(&numbers)?)
                    }
                    _ => {
                        return wrong_type(
                            "a list, for a vector or a struct of as many 4-byte numbers,",
                        );
                    }
                }
            }
            Word::Red(side, axis) => match self.layout(side) {
                Layout::Video(video) if video.is_mosaic() => {
                    let place = [video.components[0].offset.min(1), video.components[0].first_row];
                    Argument::Bytes(passed_as.encode(Number::Integer(place[axis] as i128))?)
                }
                _ => return Err("needs Bayer".into()),
            },
            Word::Plane(..) | Word::File { .. } | Word::Array { .. } if !may_be_pointer => {
                return wrong_type("a pointer");
            }
            Word::Plane(side, plane) => {
                self.check_plane(side, plane)?;
                let layout = self.layout(side);
                if let (Layout::Video(_), Some(Type { kind: Kind::Float, .. })) = (layout, element)
                {
                    return Err(format!(
                        "holds {} samples, but the kernel takes it as floats. For an output of floats, set output-array",
                        layout.sample_type().name()
                    ));
                }
                Argument::Plane(side, plane)
            }
            Word::File { path, follows_stream } => {
                let file = File { path, sample_type: element.and_then(Type::sample_type) };
                let known = self.files.iter().position(|known| *known == file);
                self.files.extend(known.is_none().then_some(file));
                Argument::File { index: known.unwrap_or(self.files.len() - 1), follows_stream }
            }
            Word::Array { name, is_result, form } => {
                let index = self.array(name, is_result, form)?;
                match (self.arrays[index].element, element) {
                    (held, Some(wanted)) if !held.agrees_with(wanted) => {
                        return Err(format!("holds {held}s, but the kernel takes it as {wanted}s"));
                    }
                    _ => Argument::Array(index),
                }
            }
            Word::FrameView(_) if !is_struct_of(FRAME_VIEW_BYTES) => {
                return wrong_type("a Frame from <rscuda.h>");
            }
            Word::FrameView(side) if !matches!(self.layout(side), Layout::Video(_)) => {
                return Err("needs video".into());
            }
            Word::FrameView(side) => Argument::FrameView(side),
            Word::Parameters if is_struct_of(self.parameters.packed().len()) => {
                Argument::Bytes(self.parameters.packed())
            }
            Word::Parameters => return wrong_type("the struct Parameters"),
            Word::Number(Number::Integer(0)) if passed_as.kind == Kind::Pointer => {
                Argument::Bytes(vec![0; 8])
            }
            Word::Number(number) => Argument::Bytes(passed_as.encode(number)?),
            Word::Time if matches!(passed_as.kind, Kind::Integer(_)) => {
                return wrong_type("a number of seconds, for a float or a double,");
            }
            Word::Time => is_number().map(|_| Argument::Time)?,
            Word::Frame => is_number().map(|_| Argument::Frame)?,
            Word::Position => is_number().map(|_| Argument::Position)?,
            Word::Size(size) => {
                if let Some((side, Measure::Stride(plane))) = size.of {
                    self.check_plane(side, plane)?;
                }
                is_number().map(|_| Argument::Size(size))?
            }
        })
    }

    fn check_plane(&self, side: Side, plane: usize) -> Result<(), String> {
        match self.layout(side).plane_shapes(0).len() {
            planes if plane >= planes => Err(format!(
                "needs plane {plane}, but the format has only {planes}, counted from 0"
            )),
            _ => Ok(()),
        }
    }

    /// The texture is read as integers or as floats, as the kernel's code has it.
    fn sampling(
        &self,
        side: Side,
        plane: usize,
        mut sampling: Sampling,
        kernel: &Signature,
    ) -> Result<Sampling, String> {
        let layout = self.layout(side);
        if ![1, 2, 4].contains(&texture_channels(layout, plane))
            || layout.sample_type() == SampleType::F64
        {
            return Err("cannot be made: a texture has 1, 2 or 4 channels, and no doubles. Convert RGB to RGBx".into());
        }
        let mut reads = kernel.habits.iter().flat_map(|habits| &habits.texture_reads);
        if let Some(read) = reads.find(|read| !read.contains(".2d.") || read.contains(".level")) {
            return Err(format!(
                "is for tex2D, but the kernel reads it with {read}. Take a pointer instead"
            ));
        }
        sampling.reads_floats = match texture_floats(kernel)[..] {
            [only] => only,
            _ => sampling.reads_floats || sampling.is_linear,
        };
        if sampling.is_linear && !sampling.reads_floats {
            return Err(
                "can interpolate only floats. Read it with tex2D<float> or tex2D<float4>".into()
            );
        }
        Ok(sampling)
    }

    fn array(
        &mut self,
        name: String,
        is_result: bool,
        form: Option<(Type, Size)>,
    ) -> Result<usize, String> {
        let known = self.arrays.iter().position(|known| known.name == name);
        match (known.map(|index| (index, &self.arrays[index])), form) {
            (None, Some((element, length))) => {
                self.arrays.push(Array { name, is_result, element, length })
            }
            (None, None) => return Err("needs :TYPE:LENGTH where it is first named".into()),
            (Some((index, known)), form)
                if known.is_result == is_result
                    && form.is_none_or(|form| form == (known.element, known.length)) =>
            {
                return Ok(index);
            }
            _ => return Err("differs from an earlier array of that name".into()),
        }
        Ok(self.arrays.len() - 1)
    }
}

/// Whether the kernel reads textures as floats: yes, no, both, or in a cubin neither.
fn texture_floats(kernel: &Signature) -> Vec<bool> {
    let reads = || kernel.habits.iter().flat_map(|habits| &habits.texture_reads);
    [true, false]
        .into_iter()
        .filter(|floats| reads().any(|read| read.contains(".v4.f32") == *floats))
        .collect()
}

pub fn texture_channels(layout: &Layout, plane: usize) -> usize {
    match layout {
        Layout::Video(video) if !video.is_mosaic() => video.pattern(plane, 0).len(),
        Layout::Video(_) => 1,
        Layout::Array { channels, .. } => *channels,
    }
}

/// The side whose strides a pass takes `side`'s to be. If there is none, it expects no padding.
pub fn strides_for(arguments: &[Argument], side: Side, scope: &Scope) -> Option<Side> {
    let is_told = |side: &Side| {
        let tells = |size: &Size| size.is_stride() && size.of.is_some_and(|of| of.0 == *side);
        arguments.iter().any(|argument| matches!(argument, Argument::Size(size) if tells(size)))
    };
    [side, FIRST, Side::Output]
        .into_iter()
        .filter(|other| scope.are_alike(side, *other))
        .find(is_told)
}
