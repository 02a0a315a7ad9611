//! Reads the files that properties name. Errors say which property and which file.

mod decoding;
mod fits;
pub mod frame;
pub mod npy;
mod picture;
mod samples;
pub mod signatures;
mod tiff;
mod wav;

use std::fmt::Display;
use std::io::{ErrorKind, Read};
use std::path::Path;

pub use self::picture::{Picture, luma};
pub use self::samples::Audio;
use self::signatures::{Contents, Kind};
use crate::failure::{Failure, Result};
use crate::headroom;

const MOST_BYTES: u64 = 1 << 30;

pub struct NamedFile<'a> {
    property: &'a str,
    path: &'a Path,
    pub bytes: u64,
}

impl<'a> NamedFile<'a> {
    /// Reads nothing yet. A pipe or a device, which might never end, is refused.
    pub fn find(property: &'a str, path: &'a Path) -> Result<Self> {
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

    #[track_caller]
    pub fn problem(&self, predicate: impl Display) -> Failure {
        Failure::settings(format!("{self} {predicate}"))
    }

    #[track_caller]
    fn unreadable(&self, error: std::io::Error) -> Failure {
        let kind = match error.kind() {
            ErrorKind::NotFound => gst::ResourceError::NotFound,
            _ => gst::ResourceError::OpenRead,
        };
        Failure::new(kind, format!("{self} cannot be read: {error}. Check the path"))
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        headroom::require(self.bytes as usize)?;
        std::fs::read(self.path).map_err(|error| self.unreadable(error))
    }

    /// What kind of file its first bytes say that it is, whatever it is called.
    pub fn identify(&self) -> Result<Option<Kind>> {
        Ok(signatures::identify(&self.start()?))
    }

    pub fn holds(&self, contents: Contents) -> Result<bool> {
        Ok(self.identify()?.is_some_and(|kind| kind.contents == contents))
    }

    fn start(&self) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        self.open()?
            .take(signatures::START_BYTES as u64)
            .read_to_end(&mut start)
            .map_err(|error| self.unreadable(error))?;
        Ok(start)
    }

    #[track_caller]
    fn unknown(&self, kind: Kind) -> Failure {
        let remedy = match kind.contents {
            Contents::OtherPicture | Contents::Wav => "Give a PNG or TIFF picture",
            Contents::OtherMedia => "Convert it to WAV, or to a PNG or TIFF",
            _ => "Save one array from it with numpy.save",
        };
        self.problem(format_args!("is {}, which cannot be read here. {remedy}", kind.name))
    }

    #[track_caller]
    fn several_pictures(&self, count: usize) -> Failure {
        self.problem(format_args!(
            "is a stack of {count} pictures. Save the one that you mean, or their mean, on its own"
        ))
    }

    fn open(&self) -> Result<std::io::BufReader<std::fs::File>> {
        std::fs::File::open(self.path)
            .map(std::io::BufReader::new)
            .map_err(|error| self.unreadable(error))
    }

    #[track_caller]
    fn damaged(&self, error: impl Display) -> Failure {
        self.problem(format_args!("is damaged or truncated: {error}. Save it again"))
    }

    /// Its bytes, unless they are numbers written out.
    pub fn read_raw(&self) -> Result<Vec<u8>> {
        let bytes = self.read()?;
        self.refuse_text(&bytes).map(|()| bytes)
    }

    fn refuse_text(&self, start: &[u8]) -> Result<()> {
        if signatures::is_text_of_numbers(start) {
            return Err(self.problem(
                "is text, as savetxt or a spreadsheet writes it. Save it with numpy.save or tofile",
            ));
        }
        Ok(())
    }
}

impl Display for NamedFile<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} \"{}\"", self.property, self.path.display())
    }
}
