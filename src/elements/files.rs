//! Reads the files that properties name. Errors say which property and which file.

use std::fmt::Display;
use std::io::{BufReader, ErrorKind};
use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageReader, Rgba32FImage};

use super::base::Failure;

const MOST_BYTES: u64 = 1 << 30;

pub struct NamedFile<'a> {
    property: &'a str,
    path: &'a Path,
    pub bytes: u64,
}

impl<'a> NamedFile<'a> {
    /// Reads nothing yet. A pipe or a device, which might never end, is refused.
    pub fn find(property: &'a str, path: &'a Path) -> Result<Self, Failure> {
        let mut file = Self { property, path, bytes: 0 };
        let metadata = path.metadata().map_err(|error| file.unreadable(error))?;
        file.bytes = metadata.len();
        if !metadata.is_file() {
            return Err(file.problem("is not a regular file"));
        }
        if file.bytes > MOST_BYTES {
            return Err(
                file.problem(format_args!("has {} bytes, over the limit of 1 GiB", file.bytes))
            );
        }
        Ok(file)
    }

    pub fn problem(&self, predicate: impl Display) -> Failure {
        Failure::settings(format!("{self} {predicate}"))
    }

    fn unreadable(&self, error: std::io::Error) -> Failure {
        let kind = match error.kind() {
            ErrorKind::NotFound => gst::ResourceError::NotFound,
            _ => gst::ResourceError::OpenRead,
        };
        Failure::new(kind, format!("{self} cannot be read: {error}. Check the path"))
    }

    pub fn read(&self) -> Result<Vec<u8>, Failure> {
        std::fs::read(self.path).map_err(|error| self.unreadable(error))
    }

    /// Reads the header of a PNG, JPEG, TIFF or PNM file, whatever the file is called.
    pub fn open_picture(&self) -> Result<Picture<'_>, Failure> {
        let file = std::fs::File::open(self.path).map_err(|error| self.unreadable(error))?;
        let reader = ImageReader::new(BufReader::new(file)).with_guessed_format();
        let reader = reader.map_err(|error| self.unreadable(error))?;
        let problem = match reader.format() {
            Some(_) => "is a kind of picture that cannot be read. Save it as a PNG",
            None => "is not a PNG, JPEG, TIFF or PGM picture",
        };
        let decoder = reader
            .into_decoder()
            .map_err(|error| self.problem(format_args!("{problem} ({error})")))?;
        Ok(Picture { file: self, decoder: Box::new(decoder) })
    }
}

impl Display for NamedFile<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} \"{}\"", self.property, self.path.display())
    }
}

pub struct Picture<'a> {
    file: &'a NamedFile<'a>,
    decoder: Box<dyn ImageDecoder>,
}

impl Picture<'_> {
    pub fn size(&self) -> [usize; 2] {
        let (width, height) = self.decoder.dimensions();
        [width as usize, height as usize]
    }

    /// Refuses, from its header, a picture with a side over `limit`.
    pub fn at_most(self, limit: usize) -> Result<Self, Failure> {
        let [width, height] = self.size();
        if width.max(height) > limit || width.min(height) == 0 {
            let problem = format_args!(
                "is {width}x{height}; it must be from 1x1 to {limit}x{limit}. Crop or scale it"
            );
            return Err(self.file.problem(problem));
        }
        Ok(self)
    }

    /// Red, green, blue and alpha, from 0 to 1.
    pub fn decode(self) -> Result<Rgba32FImage, Failure> {
        let damaged = |error: &dyn Display| {
            self.file.problem(format_args!("is damaged or truncated: {error}. Save it again"))
        };
        let picture = DynamicImage::from_decoder(self.decoder).map_err(|error| damaged(&error))?;
        if is_cut_off_jpeg(&self.file.read()?) {
            return Err(damaged(&"its last scan has no end"));
        }
        Ok(picture.into_rgba32f())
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

/// The grey of a pixel, given the weights of red and blue. Exact where it is grey already.
pub fn luma([red, green, blue, _]: [f32; 4], (red_weight, blue_weight): (f64, f64)) -> f64 {
    f64::from(green) + red_weight * f64::from(red - green) + blue_weight * f64::from(blue - green)
}
