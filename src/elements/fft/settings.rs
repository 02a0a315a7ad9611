//! `cudafft`'s properties.

use super::origin::{Origin, Overlap, Sound};
use super::plan::{MOST_POINTS, Quantity, Transform};
use super::window::Taper;
use crate::failure::{Failure, Result};
use crate::files::NamedFile;
use crate::format::{Format, caps};
use crate::layout::ArrayType;
use crate::operation::properties::table;
use crate::operation::values::{self, Text, parse_shape};
use crate::operation::{self, Accepts, Negotiation, Output, SlidingWindow};

const DEFAULT_LENGTH: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaFftDirection")]
pub enum Direction {
    #[default]
    #[enum_value(name = "Unscaled")]
    Forward,
    #[enum_value(name = "Divided by the number of points, as numpy.fft.ifftn or irfftn")]
    Inverse,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, glib::Enum)]
#[enum_type(name = "GstRsCudaFftSampleFormat")]
pub enum NumberFormat {
    #[enum_value(name = "Unsigned 8-bit integers", nick = "u8")]
    U8,
    #[enum_value(name = "Unsigned 16-bit integers", nick = "u16")]
    U16,
    #[enum_value(name = "Signed 16-bit integers", nick = "s16")]
    S16,
    #[enum_value(name = "Unsigned 32-bit integers", nick = "u32")]
    U32,
    #[enum_value(name = "Signed 32-bit integers", nick = "s32")]
    S32,
    #[default]
    #[enum_value(name = "32-bit floats", nick = "f32")]
    F32,
    #[enum_value(name = "64-bit floats", nick = "f64")]
    F64,
    #[enum_value(name = "Complex, of two signed 16-bit integers", nick = "cs16")]
    Cs16,
    #[enum_value(name = "Complex, of two 32-bit floats: NumPy's complex64", nick = "cf32")]
    Cf32,
    #[enum_value(name = "Complex, of two 64-bit floats: NumPy's complex128", nick = "cf64")]
    Cf64,
    #[enum_value(
        name = "Complex, of two unsigned bytes that count from 127.5, as from an RTL-SDR",
        nick = "cu8"
    )]
    Cu8,
    #[enum_value(name = "Complex, of two signed bytes, as from a HackRF", nick = "cs8")]
    Cs8,
}

#[derive(Clone, Default)]
pub struct Settings {
    shape: Text,
    size: Text,
    pub taper: Taper,
    pub window_location: Text,
    hop: u32,
    direction: Direction,
    shift: bool,
    quantity: Quantity,
    sample_format: NumberFormat,
}

fn lengths(property: &str, text: &str) -> Result<Vec<usize>> {
    parse_shape(text).filter(|sides| sides.len() <= 3).ok_or_else(|| {
        Failure::settings(format!(
            "{property} \"{text}\" is not one to three whole numbers above 0. Write it as \"1024\" or \"256,256,8\""
        ))
    })
}

/// `room` is what `size` leaves for the input.
fn check_holds(room: &[usize], shape: &[usize], size: &[usize]) -> Result<()> {
    if room.len() != shape.len() || room.iter().zip(shape).any(|(room, side)| room < side) {
        return Err(Failure::settings(format!(
            "size {size:?} does not hold the shape {shape:?}. Give each axis a length that is no shorter"
        )));
    }
    Ok(())
}

pub fn output_caps(transform: &Transform) -> gst::Caps {
    let (Transform { sound, overlap, size, .. }, (array_type, shape)) =
        (transform, transform.output());
    let mut caps = caps::shaped(array_type, &shape);
    let fields = caps.make_mut().structure_mut(0).expect("it has one");
    match overlap.as_ref().filter(|_| transform.is_inverse) {
        Some(Overlap { source, .. }) => {
            fields.remove_field("shape");
            return sound.and_then(|sound| sound.caps(source.sample_type)).unwrap_or(caps);
        }
        None if !transform.is_inverse && array_type.is_complex => {
            let real_length = size.last().copied().filter(|_| transform.is_real());
            Origin { real_length, sound: *sound, overlap: overlap.clone() }.write(fields);
        }
        None => {}
    }
    caps
}

impl Settings {
    /// As far as no caps could make them right.
    pub fn check_lengths(&self) -> Result<()> {
        // Caps may give any shape that the size holds.
        let follows_size = self.shape.as_str().is_none() && self.quantity != Quantity::Real;
        let shape = if follows_size { &self.size } else { &self.shape }.clone();
        self.size.as_str().map(|text| lengths("size", text)).transpose()?;
        Self { shape, ..self.clone() }.transform(&Format::untyped(self.untyped_samples())).map(drop)
    }

    pub fn window_file(&self) -> Result<Option<NamedFile<'_>>> {
        let Some(path) = self.window_location.as_path() else { return Ok(None) };
        if self.taper != Taper::None {
            return Err(Failure::settings("Both window and window-location are set. Unset one"));
        }
        NamedFile::find("window-location", path).map(Some)
    }

    fn given(&self) -> Result<[Option<Vec<usize>>; 2]> {
        let read =
            |name: &str, text: &Text| text.as_str().map(|text| lengths(name, text)).transpose();
        Ok([read("shape", &self.shape)?, read("size", &self.size)?])
    }

    /// The shape of half spectra, and the size of the real arrays that they come from.
    fn halves(
        &self,
        in_caps: Option<&[usize]>,
        real_length: Option<usize>,
    ) -> Result<[Vec<usize>; 2]> {
        let with_last = |sides: &[usize], last: &dyn Fn(usize) -> usize| {
            let (own, others) = sides.split_last().expect("there is an axis");
            [others, &[last(*own)]].concat()
        };
        let [shape, size] = self.given()?;
        let shape = match (shape, in_caps) {
            // The forward transform's shape may be given again.
            (Some(own), Some(bins))
                if Some(&own)
                    == real_length.map(|length| with_last(bins, &|_| length)).as_ref() =>
            {
                bins.into()
            }
            (Some(own), _) => own,
            (None, Some(bins)) => bins.into(),
            (None, None) => {
                with_last(size.as_deref().unwrap_or(&[DEFAULT_LENGTH]), &|length| length / 2 + 1)
            }
        };
        let length = |bins: usize| {
            real_length.filter(|length| length / 2 + 1 == bins).unwrap_or((2 * bins - 2).max(1))
        };
        let size = size.unwrap_or_else(|| with_last(&shape, &length));
        check_holds(&with_last(&size, &|length| length / 2 + 1), &shape, &size)?;
        Ok([shape, size])
    }

    /// Sound in plain blocks can come back as it is, though no hop is set.
    fn windows_cut(&self, input: &Format, shape: &[usize], size: &[usize]) -> Option<Overlap> {
        let (taper, window_location) =
            (self.taper, self.window_location.as_str().map(String::from));
        let is_plain_sound =
            !input.is_bytes() && shape == size && taper == Taper::None && window_location.is_none();
        let hop =
            Some(self.hop as usize).filter(|hop| *hop > 0).or(is_plain_sound.then_some(shape[0]))?;
        Some(Overlap { length: shape[0], hop, taper, window_location, source: input.array_type() })
    }

    pub fn transform(&self, input: &Format) -> Result<Transform> {
        let (is_inverse, asks_real) =
            (self.direction == Direction::Inverse, self.quantity == Quantity::Real);
        if asks_real && !(is_inverse && input.is_bytes()) {
            return Err(Failure::settings(
                "output=real is for the inverse of half spectra. Set direction=inverse, or leave it out",
            ));
        }
        let origin = if is_inverse { Origin::read(input)? } else { Origin::default() };
        let (sound, is_from_halves) =
            (Sound::of(input).or(origin.sound), asks_real || origin.real_length.is_some());
        let in_caps = Some(&input.shape[origin.sound.iter().len()..])
            .filter(|sides| (1..=3).contains(&sides.len()));
        if input.shape.len() > 3 && self.shape.as_str().is_none() {
            return Err(Failure::settings(format!(
                "The input is {input}, but a transform has at most three dimensions. Set shape to the last lengths"
            )));
        }
        let [shape, size] = match is_from_halves {
            true => self.halves(in_caps, origin.real_length)?,
            false => {
                let [shape, size] = self.given()?;
                let shape = shape.unwrap_or(in_caps.unwrap_or(&[DEFAULT_LENGTH]).into());
                let size = size.unwrap_or(shape.clone());
                check_holds(&size, &shape, &size)?;
                [shape, size]
            }
        };
        let quantity = if is_from_halves && self.quantity == Quantity::Complex {
            Quantity::Real
        } else {
            self.quantity
        };
        let is_as_cut = in_caps == Some(&shape) && self.hop == 0 && self.size.as_str().is_none();
        let overlap = match is_inverse {
            true => origin.overlap.filter(|_| is_as_cut),
            false => self.windows_cut(input, &shape, &size),
        };
        if self.hop > 0 && is_from_halves {
            return Err(Failure::settings(
                "hop is for the forward transform, whose caps pass it on. Leave it out here",
            ));
        }
        let points = size.iter().fold(sound.map_or(1, |sound| sound.channels), |points, side| {
            points.saturating_mul(*side)
        });
        if points > MOST_POINTS {
            return Err(Failure::settings(format!(
                "The transform has {points} points in all its channels, over the limit of {MOST_POINTS}. Use a smaller size"
            )));
        }
        if shape.len() > 1 && (self.hop > 0 || sound.is_some()) {
            return Err(Failure::settings(format!(
                "hop and audio are for one dimension, but the shape is {shape:?}. Give one length"
            )));
        }
        Ok(Transform {
            input: input.array_type(),
            sound,
            hop: if self.hop > 0 { self.hop as usize } else { shape.iter().product() },
            shape,
            size,
            is_inverse,
            shifts: self.shift,
            quantity,
            is_from_halves,
            overlap: overlap.filter(|_| matches!(quantity, Quantity::Complex | Quantity::Real)),
        })
    }
}

impl operation::Settings for Settings {
    table! { Settings:
        shape: text("shape", "Shape",
            "Of each array: one to three lengths in C order, as in \"256,256,8\". Unset, it is 1024, or the shape in the input's caps").when_stopped(),
        size: text("size", "Size",
            "The transform's lengths, with at most 2^27 points; zeros are appended to reach them. Unset, it is the shape").when_stopped(),
        taper: choice("window", "Window", "What to multiply every axis by"),
        window_location: text("window-location", "Window file",
            "An array of the shape to multiply by instead: .npy, or raw in the input's type"),
        hop: whole("hop", "Hop",
            "In one dimension, the samples from one transform's start to the next. 0 is the shape's length. An inverse transform downstream adds such windows up again", 0..=MOST_POINTS as u32).when_stopped(),
        direction: choice("direction", "Direction",
            "Forward, real input gives only the first half of the last axis, as numpy.fft.rfftn. The inverse follows the caps, and gives real numbers or audio back").when_stopped(),
        shift: switch("shift", "Shift",
            "Whether the spectrum has zero frequency in the middle of each axis that is not halved"),
        quantity: choice("output", "Output", "What to give of each bin").when_stopped(),
        sample_format: choice("sample-format", "Sample format",
            "How to read little-endian bytes whose caps do not say").when_stopped(),
    }

    fn salvage(&self, last_good: &Self) -> Self {
        Self { shift: self.shift, ..last_good.clone() }
    }
}

impl Negotiation for Settings {
    fn accepts(&self) -> Accepts {
        Accepts::Arrays
    }

    fn untyped_samples(&self) -> ArrayType {
        // Half spectra are complex, and the default is not.
        let is_spectrum =
            self.quantity == Quantity::Real && self.sample_format == NumberFormat::F32;
        values::array_type(if is_spectrum { NumberFormat::Cf32 } else { self.sample_format })
    }

    fn output(&self, input: Option<&Format>) -> Result<Output> {
        Ok(Output::Arrays(match input {
            Some(input) => output_caps(&self.transform(input)?),
            None => {
                // Plain bytes would count as fixed caps, and the next element would plan for those.
                let mut open = caps::bytes();
                open.make_mut()
                    .set("sample-format", gst::List::new(["cf32", "cf64", "f32", "f64"]));
                if self.direction == Direction::Inverse {
                    open.merge(caps::audio());
                }
                open
            }
        }))
    }

    fn adds_windows(&self) -> bool {
        let gives_samples = matches!(self.quantity, Quantity::Complex | Quantity::Real);
        self.direction == Direction::Inverse
            && gives_samples
            && self.size.as_str().is_none()
            && self.hop == 0
    }

    fn windows(&self, input: &Format) -> Option<SlidingWindow> {
        Some(self.transform(input).ok()?.windows())
    }
}
