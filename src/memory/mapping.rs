//! Maps a buffer's planes, after checking that each really lies inside it.

use std::mem::MaybeUninit;
use std::ops::Range;

use gst::ffi::{GST_MAP_READ, GST_MAP_WRITE, GstMapFlags, GstMapInfo};

use super::{Access, Opening, Surface};
use crate::cuda::{Address, ParentOnly, Planes};
use crate::failure::{Failure, Result};
use crate::layout::{MAX_PLANE_BYTES, Plane};

/// It has its own reference to the memory, and so needs no buffer.
struct Mapping {
    memories: Range<usize>,
    info: GstMapInfo,
}

// SAFETY: a mapping may end on any thread.
unsafe impl Send for Mapping {}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: mapping a buffer leaves in `info` a mapped memory and a reference to it. This is
        // what `gst_buffer_unmap` does with them.
        unsafe {
            gst::ffi::gst_memory_unmap(self.info.memory, &mut self.info);
            gst::ffi::gst_mini_object_unref(self.info.memory.cast());
        }
    }
}

pub struct Mapped {
    mappings: Vec<Mapping>,
    /// First byte and length.
    planes: Vec<Plane<(*mut u8, usize)>>,
    access: Access,
}

impl Mapped {
    /// `flag` is what a kind of memory needs besides the access.
    ///
    /// # Safety
    ///
    /// To write, nothing else may be using the buffer, since GStreamer may replace its memories.
    pub unsafe fn new(opening: Opening, flag: GstMapFlags) -> Result<Self> {
        let Opening { buffer, format, shapes, access, .. } = opening;
        let flags = flag | if access == Access::Read { GST_MAP_READ } else { GST_MAP_WRITE };
        let offsets = format.plane_offsets(buffer)?;
        let mut mapped = Self { mappings: Vec::new(), planes: Vec::new(), access };
        for (index, (&Plane { data: offset, stride }, shape)) in
            offsets.iter().zip(shapes).enumerate()
        {
            let span = shape.span(stride);
            let refuse = |problem: String| Err(Failure::bad_buffer(problem));
            if stride < shape.row_bytes {
                return refuse(format!(
                    "Plane {index} has a stride under its {} bytes a row. Fix the GstVideoMeta that upstream gives it",
                    shape.row_bytes
                ));
            }
            if span > MAX_PLANE_BYTES {
                return refuse(format!(
                    "Plane {index} spans {span} bytes, over the limit of 2 GiB. Send smaller buffers"
                ));
            }
            let end = offset.checked_add(span).filter(|end| *end <= buffer.size());
            let Some((memories, skip)) = end.and_then(|end| buffer.find_memory(offset..end)) else {
                return refuse(format!(
                    "A buffer of {} bytes is too short for its caps: plane {index} needs {span} bytes from offset {offset}. Check the caps, and put rawvideoparse after a source of raw frames",
                    buffer.size()
                ));
            };
            let start = mapped.map_memories(buffer, memories, flags)?.wrapping_add(skip);
            mapped.planes.push(Plane { data: (start, span), stride });
        }
        Ok(mapped)
    }

    fn map_memories(
        &mut self,
        buffer: &gst::BufferRef,
        memories: Range<usize>,
        flags: GstMapFlags,
    ) -> Result<*mut u8> {
        if let Some(mapping) = self.mappings.iter().find(|mapping| mapping.memories == memories) {
            return Ok(mapping.info.data);
        }
        // Mapping several memories of a writable buffer would merge them and so renumber the rest.
        // The extra reference makes an input read-only; an output's planes must not span memories.
        let _read_only = (flags & GST_MAP_WRITE == 0).then(|| {
            // SAFETY: the buffer is alive, and this adds a reference of its own.
            unsafe { gst::Buffer::from_glib_none(buffer.as_ptr()) }
        });
        let can_map = memories.len() == 1 || flags == GST_MAP_READ;
        let (buffer, mut info) = (buffer.as_mut_ptr(), MaybeUninit::zeroed());
        let (first, count) = (memories.start as u32, memories.len() as i32);
        // SAFETY: the memories exist, and a successful map fills in `info`.
        let info = unsafe {
            let is_mapped = can_map
                && gst::ffi::gst_buffer_map_range(buffer, first, count, info.as_mut_ptr(), flags)
                    != 0;
            is_mapped.then(|| info.assume_init())
        };
        let info = info.ok_or_else(|| {
            Failure::new(gst::ResourceError::Failed, "A buffer's memory could not be mapped")
        })?;
        self.mappings.push(Mapping { memories, info });
        Ok(info.data)
    }

    pub fn on_host(self, is_pinned: bool) -> Result<Surface> {
        let mut spans: Vec<_> = self.planes.iter().map(|plane| plane.data).collect();
        spans.sort();
        let overlap = |pair: &[(*mut u8, usize)]| pair[0].0.addr() + pair[0].1 > pair[1].0.addr();
        if self.access != Access::Read && spans.windows(2).any(overlap) {
            return Err(Failure::bad_buffer(
                "The planes of downstream's buffers overlap. Put identity drop-allocation=true after this element",
            ));
        }
        let planes =
            self.planes.iter().map(|plane| Plane { data: plane.data.0, stride: plane.stride });
        Ok(Surface::new(Planes::Host { planes: planes.collect(), is_pinned }, self.mappings))
    }

    /// A kernel that reads a sample at an odd address faults, and a fault ends CUDA for the process.
    pub fn on_device(self, sample_bytes: usize) -> Result<Surface> {
        let locate = |plane: &Plane<(*mut u8, usize)>| {
            let is_aligned = (plane.data.0.addr() | plane.stride).is_multiple_of(sample_bytes);
            is_aligned.then_some(Plane { data: plane.data.0 as Address, stride: plane.stride })
        };
        let planes = self.planes.iter().map(locate).collect::<Option<_>>().ok_or_else(|| {
            Failure::bad_buffer(
                "A plane in CUDA memory is not aligned to its samples. Fix its GstVideoMeta",
            )
        })?;
        Ok(Surface::new(Planes::Device(planes), ParentOnly::new(self.mappings)))
    }
}
