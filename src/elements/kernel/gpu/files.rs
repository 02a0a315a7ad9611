//! The files that `file:` and `stream:` arguments name, on the device.

use std::path::Path;

use super::arguments::Span;
use crate::cuda::{DeviceMemory, OVERRUN_BYTES, Queue};
use crate::elements::kernel::plan::arguments::File;
use crate::failure::{Failure, Result};
use crate::files::NamedFile;
use crate::files::signatures::Contents;
use crate::format::Format;
use crate::kernels::common::VECTOR_BYTES;
use crate::layout::{Plane, SampleType};
use crate::operation::Facts;

pub fn find_file(path: &Path) -> Result<NamedFile<'_>> {
    NamedFile::find("The file argument", path)
}

/// Its bytes as they are, or the numbers of a `.npy` or WAV file in `sample_type`.
pub fn read_file(path: &Path, sample_type: SampleType) -> Result<Vec<u8>> {
    let file = find_file(path)?;
    match file.identify()?.map(|kind| kind.contents) {
        Some(Contents::Npy | Contents::Wav) => file.samples(sample_type, None),
        _ => file.read(),
    }
}

/// The sizes in bytes at which a stream has as many samples as the file, whose own may be wider.
pub fn stream_sizes(path: &Path, sample_type: SampleType) -> Vec<u64> {
    let Ok(file) = NamedFile::find("", path) else { return Vec::new() };
    let own = sample_type.bytes() as u64;
    if let Some(count) = file.npy_length() {
        return vec![count * own];
    }
    let widths = [1, 2, 4, 8].into_iter().filter(|width| *width >= own && file.bytes % width == 0);
    widths.map(|width| file.bytes / width * own).collect()
}

struct Uploaded {
    memory: DeviceMemory,
    bytes: usize,
    sample_type: SampleType,
}

pub struct Files {
    pub named: Vec<File>,
    uploaded: Vec<Uploaded>,
}

impl Files {
    /// A file whose type the kernel does not show is taken to have the stream's, `otherwise`.
    pub fn upload(queue: &Queue, named: Vec<File>, otherwise: SampleType) -> Result<Self> {
        let upload = |file: &File| {
            let sample_type = file.sample_type.unwrap_or(otherwise);
            let mut contents = read_file(&file.path, sample_type)?;
            let (bytes, mut memory) = (contents.len(), DeviceMemory::default());
            contents.resize(bytes + OVERRUN_BYTES, 0);
            memory.upload(queue, &contents)?;
            Ok(Uploaded { memory, bytes, sample_type })
        };
        Ok(Self { uploaded: named.iter().map(upload).collect::<Result<_>>()?, named })
    }

    pub fn whole(&self, index: usize) -> Span {
        Span { address: self.uploaded[index].memory.address(), bytes: self.uploaded[index].bytes }
    }

    /// The part that lies beside a buffer of `count` samples. `spare` takes it if it is not aligned.
    pub fn beside(
        &self,
        index: usize,
        (format, facts, count): (&Format, &Facts, usize),
        queue: &Queue,
        spare: &mut DeviceMemory,
    ) -> Result<Span> {
        let Uploaded { memory, bytes: length, sample_type } = &self.uploaded[index];
        let before = match &format.video {
            // By its time, a frame is found after a seek too.
            Some(info) if facts.time.is_some() && info.fps().numer() > 0 => {
                let rate = f64::from(info.fps().numer()) / f64::from(info.fps().denom());
                ((facts.seconds() * rate).round() as u64).saturating_mul(count as u64)
            }
            Some(_) => facts.number * count as u64,
            None => facts.position,
        };
        let (has, needs) =
            ((length / sample_type.bytes()) as u64, before.saturating_add(count as u64));
        if needs > has {
            return Err(Failure::bad_buffer(format!(
                "stream:{} has {has} samples of {}, but the stream has at least {needs}. Give a file that is as long",
                self.named[index].path.display(),
                sample_type.name()
            )));
        }
        let (start, bytes) =
            (memory.address() + before * sample_type.bytes() as u64, count * sample_type.bytes());
        if start.is_multiple_of(VECTOR_BYTES as u64) {
            return Ok(Span { address: start, bytes });
        }
        let copy = spare.reserve(queue, bytes + OVERRUN_BYTES)?;
        // SAFETY: both hold the bytes until the job ends.
        unsafe {
            queue.copy_rows(
                [copy, start].map(|data| Plane { data, stride: bytes }),
                bytes,
                0..1,
                false,
            )
        }?;
        Ok(Span { address: copy, bytes })
    }
}
