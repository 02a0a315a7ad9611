//! Maps a buffer's planes, after checking that each really lies inside it.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;

use gst::ffi::{GST_MAP_READ, GST_MAP_WRITE, GstMapFlags, GstMapInfo};

use super::allocator::HostAllocator;
use super::{Failure, Format, cuda_memory};
use crate::cuda::{Address, Planes};
use crate::frame::{Layout, MAX_PLANE_BYTES, Plane, PlaneShape};

/// Where the planes start in `buffer`, by its `GstVideoMeta` or else by the caps.
pub fn plane_offsets(
    buffer: &gst::BufferRef,
    format: &Format,
) -> Result<Vec<Plane<usize>>, Failure> {
    let Some(info) = &format.video else {
        return Ok(vec![Plane { data: 0, stride: format.layout.sample_type().bytes() }]);
    };
    let meta = buffer.meta::<gst_video::VideoMeta>();
    let (offsets, strides) = match &meta {
        None => (info.offset(), info.stride()),
        Some(meta)
            if meta.format() == info.format()
                && meta.n_planes() == info.n_planes()
                && meta.width() >= info.width()
                && meta.height() >= info.height() =>
        {
            (meta.offset(), meta.stride())
        }
        Some(meta) => {
            return Err(Failure::bad_buffer(format!(
                "The buffer's GstVideoMeta says {} {}x{} but the caps say {} {}x{}. Send new caps when the format changes",
                meta.format(),
                meta.width(),
                meta.height(),
                info.format(),
                info.width(),
                info.height()
            )));
        }
    };
    // A negative stride becomes one too small for any row.
    let plane = |(offset, stride): (&usize, &i32)| Plane {
        data: *offset,
        stride: (*stride).max(0) as usize,
    };
    Ok(offsets.iter().zip(strides).map(plane).collect())
}

/// The shapes of an input buffer's planes, if it is whole.
pub fn plane_shapes(buffer: &gst::BufferRef, format: &Format) -> Result<Vec<PlaneShape>, Failure> {
    let size = buffer.size();
    if let Layout::Array { sample_type, channels } = format.layout {
        let unit = sample_type.bytes() * channels;
        if !size.is_multiple_of(unit) {
            return Err(Failure::bad_buffer(format!(
                "A buffer of {size} bytes splits a sample: {channels} x {} takes {unit} bytes. Check sample-format or the caps, the file's length and the source's blocksize",
                sample_type.name()
            )));
        }
    }
    Ok(format.layout.plane_shapes(size))
}

struct Mapping {
    buffer: *mut gst::ffi::GstBuffer,
    memories: Range<usize>,
    info: GstMapInfo,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `Mapped` still borrows the buffer, and `info` came from mapping it.
        unsafe { gst::ffi::gst_buffer_unmap(self.buffer, &mut self.info) };
    }
}

/// `Access` is the borrow of the buffer: shared to read it, exclusive to write it.
pub struct Mapped<Access> {
    mappings: Vec<Mapping>,
    /// First byte and length. No two overlap if the access is exclusive.
    planes: Vec<Plane<(*mut u8, usize)>>,
    is_on_device: bool,
    is_pinned: bool,
    access: PhantomData<Access>,
}

impl<Access> Mapped<Access> {
    fn new(
        buffer: &gst::BufferRef,
        offsets: &[Plane<usize>],
        shapes: &[PlaneShape],
        access: GstMapFlags,
        is_on_device: bool,
    ) -> Result<Self, Failure> {
        let flags = if is_on_device { access | cuda_memory::MAP_FLAG } else { access };
        let is_pinned = buffer.iter_memories().all(HostAllocator::is_pinned);
        let mut mapped = Self {
            mappings: Vec::new(),
            planes: Vec::new(),
            is_on_device,
            is_pinned,
            access: PhantomData,
        };
        for (index, (&Plane { data: offset, stride }, shape)) in
            offsets.iter().zip(shapes).enumerate()
        {
            let span = shape.span(stride);
            let refuse = |problem: String| Err(Failure::bad_buffer(problem));
            if stride < shape.row_bytes {
                return refuse(format!(
                    "Plane {index} has a stride under its {} bytes a row. Fix its GstVideoMeta, or put videoconvert before this element",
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
    ) -> Result<*mut u8, Failure> {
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
        self.mappings.push(Mapping { buffer, memories, info });
        Ok(info.data)
    }

    fn locate<Slice>(&self, slice: impl Fn(*mut u8, usize) -> Slice) -> Planes<Slice> {
        let planes = self.planes.iter();
        if self.is_on_device {
            Planes::Device(
                planes
                    .map(|plane| Plane { data: plane.data.0 as Address, stride: plane.stride })
                    .collect(),
            )
        } else {
            Planes::Host {
                planes: planes
                    .map(|plane| Plane {
                        data: slice(plane.data.0, plane.data.1),
                        stride: plane.stride,
                    })
                    .collect(),
                is_pinned: self.is_pinned,
            }
        }
    }

    /// A kernel that reads a sample at an odd address faults, and a fault ends CUDA for the process.
    pub fn check_alignment(&self, sample_bytes: usize) -> Result<(), Failure> {
        let is_aligned = |plane: &Plane<(*mut u8, usize)>| {
            (plane.data.0.addr() | plane.stride).is_multiple_of(sample_bytes)
        };
        if self.is_on_device && !self.planes.iter().all(is_aligned) {
            return Err(Failure::bad_buffer(
                "A plane in CUDA memory is not aligned to its samples. Fix its GstVideoMeta",
            ));
        }
        Ok(())
    }
}

impl<'a> Mapped<&'a gst::BufferRef> {
    /// `is_on_device` says that all of the buffer is CUDA memory, to be used where it is.
    pub fn readable(
        buffer: &'a gst::BufferRef,
        format: &Format,
        shapes: &[PlaneShape],
        is_on_device: bool,
    ) -> Result<Self, Failure> {
        Self::new(buffer, &plane_offsets(buffer, format)?, shapes, GST_MAP_READ, is_on_device)
    }

    pub fn planes(&self) -> Planes<&[u8]> {
        // SAFETY: on the host each plane is mapped for as long as `self` lives.
        self.locate(|start, length| unsafe { std::slice::from_raw_parts(start, length) })
    }
}

impl<'a> Mapped<&'a mut gst::BufferRef> {
    pub fn writable(
        buffer: &'a mut gst::BufferRef,
        format: &Format,
        shapes: &[PlaneShape],
        is_on_device: bool,
    ) -> Result<Self, Failure> {
        let mapped = Self::new(
            buffer,
            &plane_offsets(buffer, format)?,
            shapes,
            GST_MAP_WRITE,
            is_on_device,
        )?;
        let mut spans: Vec<_> = mapped.planes.iter().map(|plane| plane.data).collect();
        spans.sort();
        if !is_on_device
            && spans.windows(2).any(|pair| pair[0].0.addr() + pair[0].1 > pair[1].0.addr())
        {
            return Err(Failure::bad_buffer(
                "The planes of downstream's buffers overlap. Put identity drop-allocation=true after this element",
            ));
        }
        Ok(mapped)
    }

    pub fn planes_mut(&mut self) -> Planes<&mut [u8]> {
        // SAFETY: on the host each plane is mapped for writing for as long as `self` lives, and
        // `writable` checked that they are apart.
        self.locate(|start, length| unsafe { std::slice::from_raw_parts_mut(start, length) })
    }
}
