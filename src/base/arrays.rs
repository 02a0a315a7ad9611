//! Regroups a stream of bytes into buffers of whole samples, since a read may end anywhere.

use crate::failure::{Failure, Result};
use crate::files::signatures::{self, Contents};
use crate::format::Format;
use crate::layout::SampleType;
use crate::memory::handover;

#[derive(Default)]
pub struct WholeSamples {
    /// The start of a sample whose end has not come yet.
    remainder: Vec<u8>,
    has_begun: bool,
}

impl WholeSamples {
    /// `None` until there is a whole sample. Video passes as it is.
    pub fn take(
        &mut self,
        mut buffer: gst::Buffer,
        format: &Format,
    ) -> Result<Option<gst::Buffer>> {
        let Some(unit) = format.layout.unit_bytes() else { return Ok(Some(buffer)) };
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        // What one of our elements left on the device has no header, and a look would fetch it.
        if (is_first || buffer.offset() == 0) && !handover::is_on_device(&buffer) {
            refuse_header(&buffer, format.layout.sample_type())?;
        }
        if self.remainder.is_empty() && buffer.size().is_multiple_of(unit) {
            return Ok(Some(buffer));
        }
        let joined = buffer.make_mut();
        if format.rate.is_none() && joined.offset() != gst::ffi::GST_BUFFER_OFFSET_NONE {
            joined.set_offset(joined.offset().saturating_sub(self.remainder.len() as u64));
        }
        if !self.remainder.is_empty() {
            joined.prepend_memory(gst::Memory::from_slice(std::mem::take(&mut self.remainder)));
        }
        let whole = joined.size() / unit * unit;
        self.remainder = vec![0; joined.size() - whole];
        if !self.remainder.is_empty() && joined.copy_to_slice(whole, &mut self.remainder).is_err() {
            return Err(Failure::new(
                gst::ResourceError::Failed,
                "A buffer's memory could not be mapped",
            ));
        }
        joined.set_size(whole);
        Ok((whole > 0).then_some(buffer))
    }

    /// At the end of a stream, a segment or a format.
    pub fn finish(&mut self, format: &Format) -> Result<()> {
        let (left, Some(unit)) =
            (std::mem::take(&mut self.remainder).len(), format.layout.unit_bytes())
        else {
            return Ok(());
        };
        if left == 0 {
            return Ok(());
        }
        let sample_type = format.layout.sample_type();
        Err(Failure::bad_buffer(format!(
            "The stream ends in the middle of a sample: {left} bytes are left, and {} x {} takes {unit}. Check sample-format or the caps, and that the file is whole",
            unit / sample_type.bytes(),
            sample_type.name()
        )))
    }
}

pub fn unfinished_array(stream: &str, left: usize, length: usize) -> Failure {
    Failure::bad_buffer(format!(
        "{stream} ends inside an array: {left} samples are left, and an array has {length}. Check shape and sample-format, and that the file is whole"
    ))
}

/// A file's header would be taken for samples.
fn refuse_header(first: &gst::BufferRef, sample_type: SampleType) -> Result<()> {
    let mut start = vec![0; first.size().min(signatures::START_BYTES)];
    if start.is_empty() || first.copy_to_slice(0, &mut start).is_err() {
        return Ok(());
    }
    let (name, remedy) = match signatures::identify(&start) {
        Some(kind) => (kind.name, kind.contents.remedy_for_stream()),
        // As bytes, text may be just what a kernel is to work on.
        None if sample_type != SampleType::U8 && signatures::is_text_of_numbers(&start) => {
            ("text", Contents::Npy.remedy_for_stream())
        }
        None => return Ok(()),
    };
    Err(Failure::bad_buffer(format!("The stream is {name}, not raw samples. {remedy}")))
}
