//! Pictures: PNG, JPEG, TIFF, BMP, PNM, FITS and `.npy`.

use image::codecs::pnm::PnmDecoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use npyz::TypeChar;

use super::signatures::Contents;
use super::{NamedFile, fits, npy, tiff};
use crate::failure::Failure;
use crate::headroom;
use crate::layout::VideoLayout;

/// Floats that go no higher than this may be shares of full scale, with some overshoot.
pub(super) const LARGEST_FRACTION: f64 = 2.0;

/// While a picture is decoded: to floats, or as the `image` crate has it.
const MOST_PIXEL_BYTES: [usize; 2] = [48, 12];

/// What the file says of its white.
#[derive(Clone, Copy)]
pub(super) enum Scale {
    /// Integers whose largest possible value is this.
    Bits(f64),
    /// Integers of a type that is wider than any picture's, or NumPy's.
    Levels,
    Floats,
}

/// Refuses a width and height, before any pixel is read.
pub type CheckSize<'a> = &'a dyn Fn([usize; 2]) -> Result<(), Failure>;

pub struct Picture {
    pub size: [usize; 2],
    pixels: Pixels,
    pub(super) scale: Scale,
}

enum Pixels {
    Floats(Vec<[f32; 4]>),
    /// As floats, a large one would take up to 16 times the memory.
    Decoded(DynamicImage),
}

impl NamedFile<'_> {
    /// `None` if the file is no picture of any known kind.
    pub fn try_picture(&self, check_size: CheckSize) -> Result<Option<Picture>, Failure> {
        let kind = self.identify()?;
        let check_size = &|size: [usize; 2]| {
            check_size(size)?;
            let is_common = kind.is_none_or(|kind| kind.contents == Contents::CommonPicture);
            headroom::require(size[0] * size[1] * MOST_PIXEL_BYTES[usize::from(is_common)])
        };
        let picture = match kind.map(|kind| (kind, kind.contents)) {
            Some((_, Contents::Tiff)) => tiff::read(self, check_size)?,
            Some((_, Contents::Fits)) => fits::read(self, check_size)?,
            Some((_, Contents::Npy)) => self.npy_picture(check_size)?,
            None | Some((_, Contents::CommonPicture)) => match self.common_picture(check_size)? {
                Some(picture) => picture,
                None => return Ok(None),
            },
            Some((kind, _)) => return Err(self.unknown(kind)),
        };
        if let Pixels::Floats(pixels) = &picture.pixels
            && !pixels.as_flattened().iter().all(|value| value.is_finite())
        {
            return Err(self.problem("holds NaN or infinity. Replace those values"));
        }
        Ok(Some(picture))
    }

    /// Reads a picture only as far as its size.
    pub fn check_picture_header(&self) -> Result<(), Failure> {
        let has_size = std::cell::Cell::new(false);
        let stop = |_| {
            has_size.set(true);
            Err(self.problem("has been read far enough"))
        };
        self.try_picture(&stop).err().filter(|_| !has_size.get()).map_or(Ok(()), Err)
    }

    /// Refuses one with a side over `limit`.
    pub fn picture(&self, limit: usize) -> Result<Picture, Failure> {
        let check_size = |[width, height]: [usize; 2]| {
            if width.max(height) <= limit && width.min(height) > 0 {
                return Ok(());
            }
            Err(self.problem(format_args!(
                "is {width}x{height}; it must be from 1x1 to {limit}x{limit}. Crop or scale it"
            )))
        };
        self.try_picture(&check_size)?
            .ok_or_else(|| self.problem("is not a PNG, JPEG, TIFF, BMP, PGM, FITS or .npy picture"))
    }

    /// Raw samples can start as a BMP, PNM or JPEG does, so a file whose header is unreadable is none.
    fn common_picture(&self, check_size: CheckSize) -> Result<Option<Picture>, Failure> {
        let reader = ImageReader::new(self.open()?)
            .with_guessed_format()
            .map_err(|error| self.unreadable(error))?;
        let format = reader.format();
        let decoder = match reader.into_decoder() {
            Ok(decoder) => decoder,
            Err(error) if format == Some(ImageFormat::Png) => return Err(self.damaged(error)),
            Err(_) => return Ok(None),
        };
        let (size, color) = (decoder.dimensions(), decoder.color_type());
        let size = [size.0 as usize, size.1 as usize];
        check_size(size)?;
        let white = match format {
            Some(ImageFormat::Pnm) => PnmDecoder::new(self.open()?)
                .map_err(|error| self.damaged(error))?
                .header()
                .maximal_sample(),
            _ => (1 << (color.bits_per_pixel() / u16::from(color.channel_count()))) - 1,
        };
        let decoded = DynamicImage::from_decoder(decoder).map_err(|error| self.damaged(error))?;
        if format == Some(ImageFormat::Jpeg) && is_cut_off_jpeg(&self.read()?) {
            return Err(self.damaged("its last scan has no end"));
        }
        Ok(Some(Picture {
            size,
            pixels: Pixels::Decoded(decoded),
            scale: Scale::Bits(white.into()),
        }))
    }

    fn npy_picture(&self, check_size: CheckSize) -> Result<Picture, Failure> {
        let array = npy::Array::read(self)?;
        let (height, width, channels) = match array.shape[..] {
            [height, width] => (height, width, 1),
            [height, width, channels @ 1..=4] => (height, width, channels),
            _ => {
                return Err(self.problem(format_args!(
                    "has the shape {:?}, but a picture's is [height, width] or [height, width, channels]. Reshape or transpose it",
                    array.shape
                )));
            }
        };
        check_size([width, height])?;
        let scale = match array.kind.0 {
            TypeChar::Bool => Scale::Bits(1.0),
            TypeChar::Float => Scale::Floats,
            _ => Scale::Levels,
        };
        let samples: Vec<_> = array.values().map(|value| value as f32).collect();
        Ok(Picture::from_samples([width, height], &samples, channels, scale))
    }
}

impl Picture {
    /// The channels are grey or R, G and B, and then perhaps alpha.
    pub(super) fn from_samples(
        size: [usize; 2],
        samples: &[f32],
        channels: usize,
        scale: Scale,
    ) -> Self {
        let opaque = scale
            .own_white(|| peak(samples.iter().copied().skip(channels - 1).step_by(channels)))
            as f32;
        let pixel = |samples: &[f32]| match *samples {
            [grey] => [grey, grey, grey, 1.0],
            [grey, alpha] => [grey, grey, grey, alpha / opaque],
            [red, green, blue] => [red, green, blue, 1.0],
            _ => [samples[0], samples[1], samples[2], samples[3] / opaque],
        };
        Self { size, pixels: Pixels::Floats(samples.chunks(channels).map(pixel).collect()), scale }
    }

    /// Whether it holds floats, of which most are under `level`.
    pub fn has_floats_under(&self, level: f64) -> bool {
        let is_under =
            |[red, green, blue, _]: &[f32; 4]| f64::from(red.max(*green).max(*blue)) < level;
        matches!(self.scale, Scale::Floats)
            && 2 * self.pixels().filter(is_under).count() > self.size[0] * self.size[1]
    }

    /// Row by row: red, green and blue as the file has them, and alpha from 0 to 1.
    pub fn pixels(&self) -> impl Iterator<Item = [f32; 4]> {
        let width = self.size[0];
        (0..self.size[1]).flat_map(move |y| match &self.pixels {
            Pixels::Floats(pixels) => pixels[y * width..][..width].to_vec(),
            Pixels::Decoded(decoded) => {
                let scale = self.white() / 65535.0;
                let stored = |value: u16| (f64::from(value) * scale + 0.5) as u32 as f32;
                let pixel = |&[red, green, blue, alpha]: &[u16; 4]| {
                    [stored(red), stored(green), stored(blue), f32::from(alpha) / 65535.0]
                };
                let row = decoded.crop_imm(0, y as u32, width as u32, 1).into_rgba16();
                row.as_chunks().0.iter().map(pixel).collect()
            }
        })
    }

    /// For a file whose colours were multiplied by alpha.
    pub(super) fn divided_by_alpha(self) -> Self {
        let divided = |[red, green, blue, alpha]: [f32; 4]| match alpha > 0.0 {
            true => [red / alpha, green / alpha, blue / alpha, alpha],
            false => [red, green, blue, alpha],
        };
        Self { pixels: Pixels::Floats(self.pixels().map(divided).collect()), ..self }
    }

    fn peak(&self) -> f64 {
        peak(self.pixels().flat_map(|[colours @ .., _]| colours))
    }

    /// The value that stands for white, going by the file alone.
    pub fn white(&self) -> f64 {
        self.scale.own_white(|| self.peak())
    }

    /// The same for a picture that is to be combined with `video`. A file whose numbers are not tied
    /// to its own depth holds the video's levels. The error says why they cannot be that.
    pub fn white_for(&self, video: &VideoLayout) -> Result<f64, String> {
        let (maximum, peak) = (f64::from(video.maximum), self.peak());
        let highest_level = match self.scale {
            // A mean that was meant to be 1 may be rounded up.
            Scale::Floats if peak < 1.001 => return Ok(1.0),
            Scale::Floats if peak <= LARGEST_FRACTION => {
                return Err(format!(
                    "holds floats up to {peak:.3}, which could be levels or shares of white. Multiply them by 100 and set weight to 0.01 if they are levels, or clip them at 1"
                ));
            }
            Scale::Floats => LARGEST_FRACTION * maximum,
            Scale::Levels => maximum,
            // A sensor's counts, in whatever file could hold them.
            Scale::Bits(white) if video.is_mosaic() && white >= maximum => maximum,
            Scale::Bits(white) if white > 255.0 && white < maximum && video.chroma().is_empty() => {
                maximum
            }
            Scale::Bits(white) => return Ok(white),
        };
        if peak <= highest_level {
            Ok(maximum)
        } else {
            Err(format!(
                "holds levels up to {peak}, but the video's go up to {maximum}. Scale them to that"
            ))
        }
    }
}

impl Scale {
    fn own_white(self, peak: impl FnOnce() -> f64) -> f64 {
        if let Self::Bits(white) = self {
            return white;
        }
        let peak = peak();
        [1.0, 255.0].into_iter().find(|white| peak <= LARGEST_FRACTION * white).unwrap_or(65535.0)
    }
}

pub(super) fn interleaved(planes: &[f32], channels: usize) -> Vec<f32> {
    let pixels = planes.len() / channels;
    (0..pixels * channels).map(|i| planes[i % channels * pixels + i / channels]).collect()
}

fn peak(values: impl Iterator<Item = f32>) -> f64 {
    values.map(f32::abs).fold(0.0, f32::max).into()
}

/// The JPEG decoder fills in what is missing with grey and reports nothing.
fn is_cut_off_jpeg(bytes: &[u8]) -> bool {
    const START_OF_IMAGE: [u8; 2] = [0xff, 0xd8];
    const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];
    const START_OF_SCAN: u8 = 0xda;
    let Some(mut rest) = bytes.strip_prefix(&START_OF_IMAGE) else { return false };
    // Skips the headers, where a thumbnail has an end of its own.
    while let [0xff, marker, high, low, ..] = rest
        && *marker != START_OF_SCAN
    {
        let length =
            if *marker == 0xff { 1 } else { 2 + usize::from(u16::from_be_bytes([*high, *low])) };
        rest = rest.get(length..).unwrap_or_default();
    }
    !rest.windows(2).any(|pair| pair == END_OF_IMAGE)
}

/// The grey of a pixel, given the weights of red and blue. Exact where it is grey already.
pub fn luma([red, green, blue, _]: [f32; 4], (red_weight, blue_weight): (f64, f64)) -> f64 {
    f64::from(green) + red_weight * f64::from(red - green) + blue_weight * f64::from(blue - green)
}
