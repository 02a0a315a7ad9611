//! Reads the files that properties name. Errors say which property and which file.

pub mod frame;
pub mod npy;
mod picture;
mod samples;
pub mod signatures;
mod tiff;

use std::fmt::Display;
use std::io::{ErrorKind, Read};
use std::path::Path;

pub use self::picture::{Picture, luma};
pub use self::samples::Audio;
use crate::Failure;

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

    pub fn read(&self) -> Result<Vec<u8>, Failure> {
        std::fs::read(self.path).map_err(|error| self.unreadable(error))
    }

    /// What kind of file its first bytes say that it is, whatever it is called.
    pub fn identify(&self) -> Result<Option<&'static str>, Failure> {
        let mut start = Vec::new();
        self.open()?
            .take(signatures::LONGEST as u64)
            .read_to_end(&mut start)
            .map_err(|error| self.unreadable(error))?;
        Ok(signatures::identify(&start))
    }

    fn open(&self) -> Result<std::io::BufReader<std::fs::File>, Failure> {
        std::fs::File::open(self.path)
            .map(std::io::BufReader::new)
            .map_err(|error| self.unreadable(error))
    }

    #[track_caller]
    fn damaged(&self, error: impl Display) -> Failure {
        self.problem(format_args!("is damaged or truncated: {error}. Save it again"))
    }

    /// Its bytes, unless they are numbers written out.
    pub fn read_raw(&self) -> Result<Vec<u8>, Failure> {
        let bytes = self.read()?;
        if signatures::is_text_of_numbers(&bytes) {
            return Err(self.problem(
                "is text, as savetxt or a spreadsheet writes it. Save it with numpy.save or tofile",
            ));
        }
        Ok(bytes)
    }
}

impl Display for NamedFile<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} \"{}\"", self.property, self.path.display())
    }
}
