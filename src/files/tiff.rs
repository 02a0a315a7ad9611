//! TIFF pictures. The `tiff` crate gives their samples as stored, and this says what those mean.

use std::collections::HashSet;
use std::io::Cursor;

use tiff::decoder::{ChunkType, Decoder, DecodingResult, Limits};
use tiff::tags::{ByteOrder, Tag};
use tiff::{ColorType, TiffError, TiffResult};

use super::NamedFile;
use super::picture::{CheckSize, Picture, Scale, interleaved};
use crate::failure::Result;

// Values of PhotometricInterpretation, PlanarConfiguration and ExtraSamples.
const BLACK_IS_ZERO: u16 = 1;
const PALETTE: u16 = 3;
const PLANAR: u16 = 2;
const PREMULTIPLIED: u16 = 1;
// Bits of NewSubfileType.
const REDUCED: u32 = 1;
const MASK: u32 = 4;
const DNG_VERSION: Tag = Tag::Unknown(50706);

type Reader = Decoder<Cursor<Vec<u8>>>;

pub fn read(file: &NamedFile, check_size: CheckSize) -> Result<Picture> {
    let refuse = |form: &dyn std::fmt::Display| {
        file.problem(format_args!(
            "is a kind of TIFF that cannot be read: {form}. Save it as plain grey or RGB"
        ))
    };
    let failure = |error: TiffError| match error {
        TiffError::UnsupportedError(form) => refuse(&form),
        error => file.damaged(error),
    };
    let (mut reader, palette) = open(file.read()?).map_err(failure)?;
    let (width, height) = reader.dimensions().map_err(failure)?;
    let size = [width as usize, height as usize];
    let is_preview = reader.find_tag_unsigned::<u32>(Tag::NewSubfileType).map_err(failure)?;
    if reader.find_tag(DNG_VERSION).map_err(failure)?.is_some() {
        return Err(file.problem(
            "is a DNG, a camera's raw file. Save its samples as a 16-bit TIFF, as dcraw -D -4 -T does",
        ));
    }
    if is_preview.is_some_and(|kind| kind & REDUCED != 0) {
        return Err(refuse(&"it starts with a thumbnail, as a camera's raw file does"));
    }
    let description = reader.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
    match full_pages(&mut reader, width).map_err(failure)?.max(described_pages(&description)) {
        0 | 1 => {}
        pages => return Err(file.several_pictures(pages)),
    }
    check_size(size)?;
    let color = reader.colortype().map_err(failure)?;
    let (channels, bits) = (usize::from(color.num_samples()), color.bit_depth());
    let is_planar = channels > 1
        && reader.find_tag_unsigned(Tag::PlanarConfiguration).map_err(failure)? == Some(PLANAR);
    match color {
        // The decoder panics at the second plane's tiles.
        _ if is_planar && reader.get_chunk_type() == ChunkType::Tile => {
            return Err(refuse(&"tiled, with separate planes"));
        }
        _ if !(bits < 8 || bits.is_power_of_two()) => {
            return Err(refuse(&format_args!("{bits} bits a sample")));
        }
        ColorType::Gray(_) | ColorType::Multiband { num_samples: 2, .. } => {}
        ColorType::RGB(_) | ColorType::RGBA(_) | ColorType::CMYK(8 | 16) => {}
        other => return Err(refuse(&format_args!("{other:?}"))),
    }

    let mut decoded = DecodingResult::U8(Vec::new());
    reader.read_image_to_buffer(&mut decoded).map_err(failure)?;
    let planes = if is_planar { channels } else { 1 };
    let (mut samples, scale) = numbers(decoded, bits, size[0] * channels / planes);
    let pixels = size[0] * size[1];
    if samples.len() < pixels * channels {
        return Err(file.damaged("it has too few samples"));
    }
    if is_planar {
        samples = interleaved(&samples[..pixels * channels], channels);
    }
    let extras = reader
        .find_tag_unsigned_vec::<u16>(Tag::ExtraSamples)
        .map_err(failure)?
        .unwrap_or_default();
    let picture = match (palette, color, scale) {
        (Some(palette), ..) => {
            let entry = |channel: usize, index: f32| {
                palette
                    .get(channel * palette.len() / 3 + index as usize)
                    .map_or(0.0, |level| f32::from(*level))
            };
            let colours: Vec<_> = samples
                .chunks(channels)
                .flat_map(|pixel| [0, 1, 2].map(|channel| entry(channel, pixel[0])))
                .collect();
            // Many writers widen an 8-bit colour by a shift alone.
            let white =
                if palette.iter().all(|level| level % 256 == 0) { 255.0 * 256.0 } else { 65535.0 };
            Picture::from_samples(size, &colours, 3, Scale::Bits(white))
        }
        (_, ColorType::CMYK(_), Scale::Bits(white)) => {
            let light = |ink: f32| white as f32 - ink;
            let colours: Vec<_> = samples
                .chunks(4)
                .flat_map(|inks| {
                    [0, 1, 2].map(|ink| light(inks[ink]) * light(inks[3]) / white as f32)
                })
                .collect();
            Picture::from_samples(size, &colours, 3, scale)
        }
        _ => Picture::from_samples(size, &samples, channels, scale),
    };
    Ok(if extras.first() == Some(&PREMULTIPLIED) { picture.divided_by_alpha() } else { picture })
}

/// Thumbnails, masks and the smaller levels of a pyramid do not count.
fn full_pages(reader: &mut Reader, width: u32) -> TiffResult<usize> {
    let (mut next, mut seen, mut pages) = (reader.ifd_pointer(), HashSet::new(), 0);
    while let Some(pointer) = next.filter(|pointer| seen.insert(pointer.0)) {
        let page = reader.read_directory(pointer)?;
        let mut tags = reader.read_directory_tags(&page);
        let kind: u32 = tags.find_tag_unsigned(Tag::NewSubfileType)?.unwrap_or(0);
        let is_as_wide = tags.find_tag_unsigned::<u32>(Tag::ImageWidth)? >= Some(width);
        pages += usize::from(is_as_wide && kind & (REDUCED | MASK) == 0);
        next = page.next();
    }
    Ok(pages)
}

/// ImageJ and tifffile may give a stack one directory, and say in its description how many pictures follow.
fn described_pages(description: &str) -> usize {
    let mark =
        if description.contains("\"truncated\": true") { "\"shape\": [" } else { "\nimages=" };
    let count = description.split_once(mark).and_then(|(_, rest)| rest.split([',', '\n']).next());
    count.and_then(|count| count.parse().ok()).unwrap_or(1)
}

/// With the palette, if there is one. The decoder refuses such a picture, though it reads the very
/// same samples as grey, so it is given a copy whose tag says grey.
fn open(bytes: Vec<u8>) -> TiffResult<(Reader, Option<Vec<u16>>)> {
    let new = |bytes: Vec<u8>| {
        // The caller limits the size, and this is room for the largest picture in doubles.
        let mut limits = Limits::default();
        (limits.decoding_buffer_size, limits.intermediate_buffer_size) = (1 << 31, 1 << 31);
        Ok::<_, TiffError>(Decoder::new(Cursor::new(bytes))?.with_limits(limits))
    };
    let mut reader = new(bytes)?;
    if reader.find_tag_unsigned(Tag::PhotometricInterpretation)? != Some(PALETTE) {
        return Ok((reader, None));
    }
    let palette = reader.get_tag_u16_vec(Tag::ColorMap)?;
    let word = match reader.byte_order() {
        ByteOrder::LittleEndian => u16::to_le_bytes,
        ByteOrder::BigEndian => u16::to_be_bytes,
    };
    let directory = reader.ifd_pointer().map_or(0, |pointer| pointer.0 as usize);
    let mut bytes = std::mem::take(reader.inner().get_mut());
    // An entry is its tag, the type "short", a count of 1 in four or eight bytes, and the value.
    let entry_start = [Tag::PhotometricInterpretation.to_u16(), 3].map(word);
    let words = bytes[directory..].as_chunks_mut().0;
    let entry =
        words.windows(2).position(|pair| pair == entry_start).map(|at| &mut words[at + 2..]);
    if let Some(value) =
        entry.and_then(|rest| rest.iter_mut().take(5).find(|value| **value == word(PALETTE)))
    {
        *value = word(BLACK_IS_ZERO);
    }
    Ok((new(bytes)?, Some(palette)))
}

fn numbers(decoded: DecodingResult, bits: u8, row_samples: usize) -> (Vec<f32>, Scale) {
    macro_rules! floats {
        ($samples:expr) => {
            $samples.into_iter().map(|sample| sample as f32).collect()
        };
    }
    let own_depth = Scale::Bits(2_f64.powi(bits.into()) - 1.0);
    match decoded {
        // Several samples share a byte, highest first, and each row starts a new one.
        DecodingResult::U8(bytes) if bits < 8 => {
            let bits = usize::from(bits);
            let sample = |row: &[u8], x: usize| {
                let bit = |at: usize| row.get(at / 8).map_or(0, |byte| byte >> (7 - at % 8) & 1);
                f32::from((x * bits..(x + 1) * bits).fold(0, |value, at| 2 * value + bit(at)))
            };
            let rows = bytes.chunks((row_samples * bits).div_ceil(8));
            let samples = rows.flat_map(|row| (0..row_samples).map(move |x| sample(row, x)));
            (samples.collect(), own_depth)
        }
        DecodingResult::U8(samples) => (floats!(samples), own_depth),
        DecodingResult::U16(samples) => (floats!(samples), own_depth),
        DecodingResult::U32(samples) => (floats!(samples), Scale::Levels),
        DecodingResult::U64(samples) => (floats!(samples), Scale::Levels),
        DecodingResult::I8(samples) => (floats!(samples), Scale::Levels),
        DecodingResult::I16(samples) => (floats!(samples), Scale::Levels),
        DecodingResult::I32(samples) => (floats!(samples), Scale::Levels),
        DecodingResult::I64(samples) => (floats!(samples), Scale::Levels),
        DecodingResult::F16(samples) => {
            (samples.into_iter().map(f32::from).collect(), Scale::Floats)
        }
        DecodingResult::F32(samples) => (samples, Scale::Floats),
        DecodingResult::F64(samples) => (floats!(samples), Scale::Floats),
    }
}
