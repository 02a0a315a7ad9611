//! A picture from a file, and the value that stands for its white.

use image::DynamicImage;

use crate::failure::Result;
use crate::layout::VideoLayout;

/// Floats that go no higher than this may be shares of full scale, with some overshoot.
pub(super) const LARGEST_FRACTION: f64 = 2.0;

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
pub type CheckSize<'a> = &'a dyn Fn([usize; 2]) -> Result<()>;

pub struct Picture {
    pub size: [usize; 2],
    pub(super) pixels: Pixels,
    pub(super) scale: Scale,
}

pub(super) enum Pixels {
    Floats(Vec<[f32; 4]>),
    /// As floats, a large one would take up to 16 times the memory.
    Decoded(DynamicImage),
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

/// The grey of a pixel, given the weights of red and blue. Exact where it is grey already.
pub fn luma([red, green, blue, _]: [f32; 4], (red_weight, blue_weight): (f64, f64)) -> f64 {
    f64::from(green) + red_weight * f64::from(red - green) + blue_weight * f64::from(blue - green)
}
