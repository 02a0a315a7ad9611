//! Reads a picture: PNG, JPEG, TIFF, BMP, PNM, FITS or `.npy`.

use image::codecs::pnm::PnmDecoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use npyz::TypeChar;

use super::picture::{CheckSize, Picture, Pixels, Scale};
use super::signatures::Contents;
use super::{NamedFile, fits, npy, tiff};
use crate::failure::Result;
use crate::headroom;

/// While a picture is decoded: to floats, or as the `image` crate has it.
const MOST_PIXEL_BYTES: [usize; 2] = [48, 12];

impl NamedFile<'_> {
    /// `None` if the file is no picture of any known kind.
    pub fn try_picture(&self, check_size: CheckSize) -> Result<Option<Picture>> {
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
    pub fn check_picture_header(&self) -> Result<()> {
        let has_size = std::cell::Cell::new(false);
        let stop = |_| {
            has_size.set(true);
            Err(self.problem("has been read far enough"))
        };
        self.try_picture(&stop).err().filter(|_| !has_size.get()).map_or(Ok(()), Err)
    }

    /// Refuses one with a side over `limit`.
    pub fn picture(&self, limit: usize) -> Result<Picture> {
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
    fn common_picture(&self, check_size: CheckSize) -> Result<Option<Picture>> {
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
        let (pixels, scale) = (Pixels::Decoded(decoded), Scale::Bits(white.into()));
        Ok(Some(Picture { size, pixels, scale }))
    }

    fn npy_picture(&self, check_size: CheckSize) -> Result<Picture> {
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
