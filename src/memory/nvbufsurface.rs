//! NVIDIA's NvBufSurface and DeepStream's batch metadata, whose libraries are opened at run time.
//!
//! The structs have grown at their ends from release to release, but the fields declared here have
//! stayed where they are from DeepStream 4 to 9.1. A buffer's size tells which layout it has.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::Mutex;

use glib::translate::from_glib_full;
use once_cell::sync::Lazy;

use super::Camera;
use crate::cuda::process::DRIVER;
use crate::library::Library;

/// The start of `NvBufSurface`, which is what a mapped NVMM buffer holds.
#[repr(C)]
pub struct Header {
    pub gpu_id: u32,
    pub batch_size: u32,
    pub filled: u32,
    _is_contiguous: u8,
    pub memory_type: u32,
    pub surfaces: *mut u8,
}

/// The sizes of `NvBufSurface`, each with that of its `NvBufSurfaceParams`. JetPack 7 and DeepStream 8
/// brought the second pair.
pub const SIZES: [(usize, usize); 2] = [(64, 384), (72, 416)];
/// What JetPack 4's elements send instead.
pub const JETPACK_4_BYTES: usize = 1008;

// Values of `memory_type`.
pub const PINNED: u32 = 1;
pub const DEVICE: u32 = 2;
pub const UNIFIED: u32 = 3;
pub const JETSON: u32 = 4;

/// The start of `NvBufSurfaceParams`.
#[repr(C)]
pub struct Params {
    pub width: u32,
    pub height: u32,
    _pitch: u32,
    pub color_format: u32,
    pub is_block_linear: u32,
    _descriptor: u64,
    pub bytes: u32,
    pub data: u64,
    pub plane_count: u32,
    _widths: [u32; 4],
    pub heights: [u32; 4],
    pub pitches: [u32; 4],
    pub offsets: [u32; 4],
    _rest_of_planes: [u32; 41],
    _mapped_planes: [usize; 4],
    pub egl_image: *mut c_void,
}
const _: () = assert!(std::mem::offset_of!(Params, egl_image) == 312);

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

impl Libraries {
    pub fn new_pool(&self) -> gst::BufferPool {
        // SAFETY: it takes nothing and returns a new pool. The reference may be floating.
        unsafe {
            let pool = (self.new_pool)();
            if glib::gobject_ffi::g_object_is_floating(pool.cast()) != 0 {
                glib::gobject_ffi::g_object_ref_sink(pool.cast());
            }
            from_glib_full(pool)
        }
    }
}

/// For each image that we have mapped, by its surface's address, how many are using it. Behind a tee,
/// several elements have the same surface at once.
static USERS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// A surface's EGL image, which is unmapped at the end unless someone else had mapped it.
pub struct Image {
    libraries: &'static Libraries,
    header: *mut Header,
    index: usize,
    params: *const Params,
    pub handle: *mut c_void,
}

// SAFETY: the library may be called from any thread, and `USERS` keeps our own calls apart.
unsafe impl Send for Image {}

impl Image {
    /// Fails with the library's status.
    ///
    /// # Safety
    ///
    /// `params` must be surface `index` of `header`, and both must outlive the image.
    pub unsafe fn map(
        libraries: &'static Libraries,
        header: *mut Header,
        index: usize,
        params: *const Params,
    ) -> Result<Self, c_int> {
        let mut users = USERS.lock().unwrap();
        // SAFETY: the caller's promise.
        unsafe {
            if (*params).egl_image.is_null() {
                let status =
                    DRIVER.pass(|| (libraries.map_image)(header, index as c_int)).unwrap_or(-1);
                if status != 0 || (*params).egl_image.is_null() {
                    return Err(status);
                }
                *users.entry(params.addr()).or_default() += 1;
            } else if let Some(count) = users.get_mut(&params.addr()) {
                *count += 1;
            }
            Ok(Self { libraries, header, index, params, handle: (*params).egl_image })
        }
    }

    /// An element that follows NVIDIA's samples unmaps the image when it has finished, whoever mapped it.
    pub fn is_still_mapped(&self) -> bool {
        // SAFETY: the surface is alive, as `map` was promised.
        unsafe { (*self.params).egl_image == self.handle }
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        // The gate turns a forked child away before it can meet the lock.
        let _ = DRIVER.pass(|| {
            let mut users = USERS.lock().unwrap();
            let Some(count) = users.get_mut(&self.params.addr()) else { return };
            *count -= 1;
            let is_last = *count == 0;
            if is_last {
                users.remove(&self.params.addr());
            }
            if is_last && self.is_still_mapped() {
                // SAFETY: we mapped it, and the surface is alive, as `map` was promised.
                unsafe { (self.libraries.unmap_image)(self.header, self.index as c_int) };
            }
        });
    }
}

/// The start of `NvDsMeta`.
#[repr(C)]
struct Meta {
    _meta: gst::ffi::GstMeta,
    data: *const BatchMeta,
    _user_data: usize,
    kind: c_int,
}
const BATCH_META: c_int = 4097;

/// The start of `NvDsBatchMeta`.
#[repr(C)]
struct BatchMeta {
    _base_counts_and_pools: [usize; 12],
    frames: *const glib::ffi::GList,
}

/// The start of `NvDsFrameMeta`.
#[repr(C)]
struct FrameMeta {
    _base: [usize; 5],
    pad_index: u32,
    batch_id: u32,
    frame_number: i32,
    _times: [u64; 2],
    _source: [u32; 5],
    surface_index: u32,
}

/// Whose picture each surface is, by its place in the batch, as DeepStream's muxer has noted.
pub fn cameras(buffer: &gst::BufferRef) -> BTreeMap<usize, Camera> {
    let mut cameras = BTreeMap::new();
    for meta in buffer.iter_meta::<gst::Meta>().filter(|meta| meta.api().name() == "NvDsMetaAPI") {
        // SAFETY: a meta of that API is an `NvDsMeta`, and one of that kind leads to these structs.
        unsafe {
            let meta = &*meta.as_ptr().cast::<Meta>();
            let batch = if meta.kind == BATCH_META { meta.data.as_ref() } else { None };
            let first = batch.and_then(|batch| batch.frames.as_ref());
            for link in std::iter::successors(first, |link| link.next.as_ref()) {
                let frame = &*link.data.cast::<FrameMeta>();
                let camera = Camera {
                    id: (frame.pad_index, frame.surface_index),
                    frame: frame.frame_number,
                };
                cameras.insert(frame.batch_id as usize, camera);
            }
        }
    }
    cameras
}
