//! `NvBufSurface`, which describes one or more surfaces. On a PC those are CUDA memory.
//!
//! The structs have grown at their ends from release to release, but the fields declared here have
//! stayed where they are from DeepStream 4 to 9.1. A buffer's size tells which layout it has.

use std::ffi::{c_int, c_void};
use std::ptr;

use glib::translate::from_glib_full;
use gst::prelude::*;
use once_cell::sync::Lazy;

use super::cameras::cameras;
use super::surface::{FORMATS, Geometry, egl_failure, refusal, register, through_egl};
use crate::cuda::process::DRIVER;
use crate::cuda::{Current, DeviceInfo, Planes, Registration};
use crate::failure::{Failure, Result};
use crate::layout::{Plane, PlaneShape};
use crate::library::Library;
use crate::memory::{Access, Camera, Opening, Pool, PoolSpec, Surface};

/// The start of `NvBufSurface`, which is what a mapped NVMM buffer holds.
#[repr(C)]
struct Header {
    gpu_id: u32,
    batch_size: u32,
    filled: u32,
    _is_contiguous: u8,
    memory_type: u32,
    surfaces: *mut u8,
}

/// The sizes of `NvBufSurface`, each with that of its `NvBufSurfaceParams`. JetPack 7 and DeepStream 8
/// brought the second pair.
const SIZES: [(usize, usize); 2] = [(64, 384), (72, 416)];
const LARGEST_BATCH: u32 = 1024;

// Values of `memory_type`.
const PLATFORMS_DEFAULT: u32 = 0;
const PINNED: u32 = 1;
const DEVICE: u32 = 2;
const UNIFIED: u32 = 3;
const JETSON: u32 = 4;

/// The start of `NvBufSurfaceParams`.
#[repr(C)]
struct Params {
    width: u32,
    height: u32,
    _pitch: u32,
    color_format: u32,
    is_block_linear: u32,
    _descriptor: u64,
    bytes: u32,
    data: u64,
    plane_count: u32,
    _widths: [u32; 4],
    heights: [u32; 4],
    pitches: [u32; 4],
    offsets: [u32; 4],
    _rest_of_planes: [u32; 41],
}

/// Where `NvBufSurfaceMappedAddr` and the EGL image in it lie in the parameters, in 64-bit words.
const MAPPED: std::ops::Range<usize> = 35..44;
const EGL_IMAGE: usize = 39;
const _: () = assert!(size_of::<Params>() == 8 * MAPPED.start);

type MapFunction = unsafe extern "C" fn(*mut Header, c_int) -> c_int;

pub struct Libraries {
    map_image: MapFunction,
    unmap_image: MapFunction,
    new_pool: unsafe extern "C" fn() -> *mut gst::ffi::GstBufferPool,
}

/// A board has each library with a version, and DeepStream on a PC without.
pub const FILES: [[&str; 2]; 2] = [
    ["libnvbufsurface.so.1.0.0", "libnvbufsurface.so"],
    ["libnvdsbufferpool.so.1.0.0", "libnvdsbufferpool.so"],
];

pub static INSTALLED: Lazy<Option<Libraries>> = Lazy::new(|| {
    let open = |[first, second]: [&str; 2]| {
        let log = |error: &_| gst::info!(crate::log::CAT, "NVMM is not offered: {error}");
        Library::open(first).or_else(|_| Library::open(second)).inspect_err(log).ok()
    };
    let (surfaces, pools) = (open(FILES[0])?, open(FILES[1])?);
    // SAFETY: the types are the signatures in nvbufsurface.h and gstnvdsbufferpool.h.
    unsafe {
        Some(Libraries {
            map_image: surfaces.function("NvBufSurfaceMapEglImage")?,
            unmap_image: surfaces.function("NvBufSurfaceUnMapEglImage")?,
            new_pool: pools.function("gst_nvds_buffer_pool_new")?,
        })
    }
});

/// What the surfaces of a buffer have in common.
#[derive(Clone, Copy, PartialEq)]
pub struct Batch {
    size: u32,
    memory_type: u32,
    gpu_id: u32,
    header_bytes: usize,
}

impl Batch {
    /// One surface, in the usual memory of the device.
    pub fn single(device: &DeviceInfo, spec: PoolSpec) -> Result<Self> {
        let memory_type = if device.is_integrated { JETSON } else { DEVICE };
        let batch = Self { size: 1, memory_type, gpu_id: device.id, header_bytes: SIZES[0].0 };
        // Only a buffer shows which size this release's header has, and a pool reuses none of another size.
        let pool = batch.new_pool(spec)?.pool;
        let first = pool.set_active(true).ok().and_then(|()| pool.acquire_buffer(None).ok());
        let header_bytes = first.map(|buffer| buffer.size());
        let _ = pool.set_active(false);
        Ok(Self { header_bytes: header_bytes.ok_or_else(Pool::failure)?, ..batch })
    }

    /// A Jetson's surfaces belong to none.
    pub fn gpu_id(self) -> Option<u32> {
        (self.memory_type != JETSON).then_some(self.gpu_id)
    }

    pub fn new_pool(self, spec: PoolSpec) -> Result<Pool> {
        // SAFETY: it takes nothing and returns a new pool. The reference may be floating.
        let pool = unsafe {
            let pool = (INSTALLED.as_ref().ok_or_else(Pool::failure)?.new_pool)();
            if glib::gobject_ffi::g_object_is_floating(pool.cast()) != 0 {
                glib::gobject_ffi::g_object_ref_sink(pool.cast());
            }
            from_glib_full(pool)
        };
        let fields =
            [("memtype", self.memory_type), ("gpu-id", self.gpu_id), ("batch-size", self.size)];
        Pool::new(pool, "NVMM", PoolSpec { bytes: self.header_bytes, ..spec }, None, &fields)
    }
}

/// A buffer's header, once it has been checked. It lies in the buffer's memory.
pub struct NvBufSurface {
    header: *mut Header,
    params_bytes: usize,
    pub batch: Batch,
    filled: usize,
}

impl NvBufSurface {
    /// `None` if that is not what a buffer of this size holds.
    ///
    /// # Safety
    ///
    /// `start` must be the first of those bytes, and their buffer must outlive the result.
    pub unsafe fn at(start: *mut u8, bytes: usize) -> Result<Option<Self>> {
        let Some((header_bytes, params_bytes)) = SIZES.into_iter().find(|sizes| sizes.0 == bytes)
        else {
            return Ok(None);
        };
        let header = start.cast::<Header>();
        // SAFETY: the memory is larger than a `Header`, for which any bits will do.
        let Header { gpu_id, batch_size: size, filled, memory_type, surfaces, .. } =
            unsafe { header.read_unaligned() };
        if !(1..=LARGEST_BATCH).contains(&size)
            || filled > size
            || surfaces.is_null()
            || !(header.is_aligned() && surfaces.cast::<Params>().is_aligned())
        {
            return Err(refusal(format!(
                "buffer is no NvBufSurface: it claims {filled} of {size} surfaces at {surfaces:?}"
            )));
        }
        let memory_type = match memory_type {
            PLATFORMS_DEFAULT if DeviceInfo::get(0)?.is_integrated => JETSON,
            PLATFORMS_DEFAULT => DEVICE,
            PINNED..=JETSON => memory_type,
            _ => return Err(refusal(format!("buffer has the unknown memory type {memory_type}"))),
        };
        // NVIDIA's pool leaves the count at 0, and not every producer of single frames sets it.
        let filled = if size == 1 { 1 } else { filled as usize };
        let batch = Batch { size, memory_type, gpu_id, header_bytes };
        Ok(Some(Self { header, params_bytes, batch, filled }))
    }

    fn params(&self, index: usize) -> *mut Params {
        assert!(index < self.batch.size as usize);
        // SAFETY: the header is in a live buffer, and lists that many surfaces.
        unsafe { (*self.header).surfaces.add(index * self.params_bytes).cast() }
    }

    pub fn color_format(&self, index: usize) -> Option<u32> {
        // SAFETY: a checked header lists live surfaces.
        (index < self.filled).then(|| unsafe { (*self.params(index)).color_format })
    }

    /// # Safety
    ///
    /// Nothing else may be using this buffer.
    pub unsafe fn label(&self, color_format: impl Fn(usize) -> Option<u32>) {
        for (index, number) in
            (0..self.filled).filter_map(|index| Some((index, color_format(index)?)))
        {
            // SAFETY: a checked header lists live surfaces, and the rest is the caller's promise.
            unsafe { (*self.params(index)).color_format = number };
        }
    }

    /// # Safety
    ///
    /// As for [`crate::memory::Kind::open`], and the opening must be of this buffer.
    pub unsafe fn open(&self, current: &Current, opening: Opening) -> Result<Vec<Surface>> {
        let (Batch { size, memory_type, gpu_id, .. }, device_id) =
            (self.batch, current.context().device().id);
        if memory_type == DEVICE && gpu_id != device_id {
            return Err(Failure::bad_buffer(format!(
                "An NVMM buffer is on GPU {gpu_id}, but this element runs on {device_id}. Set cuda-device-id and upstream's gpu-id alike"
            )));
        }
        let count = match opening.access {
            Access::Read => self.filled,
            Access::Write { surfaces: count, .. } => {
                // SAFETY: the header is in the buffer, which nothing else is using.
                unsafe { (*self.header).filled = count as u32 };
                count
            }
        };
        let cameras = cameras(opening.buffer);
        let surface = |index: usize| {
            // SAFETY: a checked header lists live surfaces.
            let params = unsafe { &*self.params(index) };
            let strides = params.strides(opening)?;
            let surface = match memory_type {
                DEVICE | UNIFIED => Surface::new(Planes::Device(params.planes(opening)?), ()),
                PINNED => {
                    let planes = params.planes(opening)?.into_iter();
                    let planes =
                        planes.map(|Plane { data, stride }| Plane { data: data as _, stride });
                    Surface::new(Planes::Host { planes: planes.collect(), is_pinned: true }, ())
                }
                _ => through_egl(current, opening, index, &strides, || {
                    Ok((self.register(current, index)?, ()))
                })?,
            };
            let unnamed = (size > 1).then_some(Camera { id: (index as u32, 0), frame: 0 });
            Ok(Surface { camera: cameras.get(&index).copied().or(unnamed), ..surface })
        };
        (0..count).map(surface).collect()
    }

    /// The library notes a surface's image in its parameters, where a sink on another branch of a `tee` maps and
    /// unmaps its own at any moment. So ours is noted in a copy of them, and lasts only until it is registered.
    fn register(&self, current: &Current, index: usize) -> Result<Registration> {
        let libraries = INSTALLED.as_ref().expect("NVMM was negotiated");
        let (mut header, mut params) = ([0_u64; SIZES[1].0 / 8], [0_u64; SIZES[1].1 / 8]);
        let (header, params) = (header.as_mut_ptr().cast::<Header>(), params.as_mut_ptr());
        // SAFETY: the copies have room for the largest structs, and describe one live surface.
        unsafe {
            ptr::copy(self.header.cast::<u8>(), header.cast(), self.batch.header_bytes);
            for word in (0..self.params_bytes / 8).filter(|word| !MAPPED.contains(word)) {
                *params.add(word) = *self.params(index).cast::<u64>().add(word);
            }
            ((*header).batch_size, (*header).filled, (*header).surfaces) = (1, 1, params.cast());
            let status = DRIVER.pass(|| (libraries.map_image)(header, 0))?;
            let image = *params.add(EGL_IMAGE) as *mut c_void;
            if status != 0 || image.is_null() {
                return Err(egl_failure(format!("NvBufSurfaceMapEglImage failed with {status}")));
            }
            let registration = register(current, image);
            DRIVER.pass(|| (libraries.unmap_image)(header, 0))?;
            registration
        }
    }
}

impl Params {
    fn geometry(&self) -> Geometry {
        let Self { width, height, plane_count, heights, pitches, .. } = *self;
        Geometry { width, height, plane_count, heights, pitches }
    }

    /// If the surface is as the caps say.
    fn strides(&self, opening: Opening) -> Result<Vec<usize>> {
        let stated = opening.format.video.as_ref().expect("NVMM holds video").name();
        let actual = match FORMATS.iter().find(|known| known.numbers.contains(&self.color_format)) {
            Some(known) if known.name == stated => return self.geometry().strides(opening),
            Some(known) => known.name.into(),
            None => format!("the unknown colour format {}", self.color_format),
        };
        Err(refusal(format!("surface has {actual}, but its caps say {stated}")))
    }

    /// Of a surface that is not a Jetson's.
    fn planes(&self, opening: Opening) -> Result<Vec<Plane<u64>>> {
        let plane = |(index, shape): (usize, &PlaneShape)| {
            let (offset, stride) = (self.offsets[index] as usize, self.pitches[index] as usize);
            let data = self.data.wrapping_add(offset as u64);
            let is_inside = self.data != 0
                && self.is_block_linear == 0
                && offset + shape.span(stride) <= self.bytes as usize
                && (data as usize).is_multiple_of(opening.format.layout.sample_type().bytes());
            is_inside.then_some(Plane { data, stride }).ok_or_else(|| Geometry::unlike(opening))
        };
        opening.shapes.iter().enumerate().map(plane).collect()
    }
}
