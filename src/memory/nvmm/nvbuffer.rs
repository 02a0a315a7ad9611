//! `NvBuffer`, the older kind that JetPack 4's elements use by default. A buffer holds the library's own
//! description of one surface, which only the library can read.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use gst::prelude::*;
use gst::subclass::prelude::*;
use once_cell::sync::Lazy;

use super::surface::{self, FORMATS, Geometry, egl_failure, refusal, register, through_egl};
use crate::cuda::Current;
use crate::cuda::process::DRIVER;
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::library::Library;
use crate::memory::{Opening, Pool, PoolSpec, Surface};

/// `NvBufferParams`.
#[repr(C)]
#[derive(Default)]
struct Params {
    _fd: u32,
    description: usize,
    _payload: [u32; 2],
    description_bytes: u32,
    color_format: u32,
    plane_count: u32,
    widths: [u32; 4],
    heights: [u32; 4],
    pitches: [u32; 4],
    _offsets_sizes_and_layouts: [u32; 12],
}
const _: () = assert!(size_of::<Params>() == 136);

struct Functions {
    description_bytes: unsafe extern "C" fn() -> c_int,
    extract_fd: unsafe extern "C" fn(*mut c_void, *mut c_int) -> c_int,
    get_params: unsafe extern "C" fn(c_int, *mut Params) -> c_int,
    create: unsafe extern "C" fn(*mut c_int, *mut [u32; 7]) -> c_int,
    destroy: unsafe extern "C" fn(c_int) -> c_int,
    new_image: unsafe extern "C" fn(*mut c_void, c_int) -> *mut c_void,
    destroy_image: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
}

/// Opened only when a buffer is no `NvBufSurface`, since it connects to the display as it loads.
static LIBRARY: Lazy<Option<Functions>> = Lazy::new(|| {
    let library = Library::open("libnvbuf_utils.so.1.0.0").ok()?;
    // SAFETY: the types are the signatures in nvbuf_utils.h.
    unsafe {
        Some(Functions {
            description_bytes: library.function("NvBufferGetSize")?,
            extract_fd: library.function("ExtractFdFromNvBuffer")?,
            get_params: library.function("NvBufferGetParams")?,
            create: library.function("NvBufferCreateEx")?,
            destroy: library.function("NvBufferDestroy")?,
            new_image: library.function("NvEGLImageFromFd")?,
            destroy_image: library.function("NvDestroyEGLImage")?,
        })
    }
});

/// Makes one of the library's calls, and returns whether it worked.
fn succeeds(call: impl FnOnce(&Functions) -> c_int) -> Result<bool> {
    Ok(DRIVER.pass(|| LIBRARY.as_ref().is_some_and(|library| call(library) == 0))?)
}

fn description_bytes() -> Option<usize> {
    // SAFETY: it takes nothing.
    LIBRARY.as_ref().map(|library| unsafe { (library.description_bytes)() } as usize)
}

pub fn color_of(format: &Format) -> Result<u32> {
    let (name, place) = (super::name_of(format), surface::colorimetry_place(format).unwrap_or(0));
    let known = FORMATS.iter().find(|known| known.name == name);
    known.and_then(|known| known.older_numbers.get(place).copied()).ok_or_else(|| {
        Failure::settings(format!(
            "JetPack 4's NVMM cannot hold {name}. Ask for another format, or for video/x-raw"
        ))
    })
}

pub struct NvBuffer {
    fd: c_int,
    params: Params,
}

impl NvBuffer {
    /// `None` if that is not what a buffer of this size holds.
    ///
    /// # Safety
    ///
    /// `start` must be the first of those bytes, and their buffer must outlive the result.
    pub unsafe fn at(start: *mut u8, bytes: usize) -> Result<Option<Self>> {
        if description_bytes() != Some(bytes) {
            return Ok(None);
        }
        let mut fd = -1;
        // SAFETY: the memory is as large as the library's description. The descriptor stays its maker's.
        if !succeeds(|library| unsafe { (library.extract_fd)(start.cast(), &mut fd) })? {
            return Err(refusal("buffer is no NvBuffer".into()));
        }
        Self::of(fd).map(Some)
    }

    fn of(fd: c_int) -> Result<Self> {
        let mut params = Params::default();
        // SAFETY: the pointer is to a whole `NvBufferParams`.
        match succeeds(|library| unsafe { (library.get_params)(fd, &mut params) })? {
            true => Ok(Self { fd, params }),
            false => Err(refusal("buffer's NvBuffer does not exist".into())),
        }
    }

    /// The number for an output's format. The input's own also gives its range and matrix.
    pub fn color_for(&self, input: &Format, output: &Format) -> Result<u32> {
        let is_alike = super::name_of(input) == super::name_of(output);
        if is_alike { Ok(self.params.color_format) } else { color_of(output) }
    }

    /// # Safety
    ///
    /// As for [`crate::memory::Kind::open`], and the opening must be of this buffer.
    pub unsafe fn open(&self, current: &Current, opening: Opening) -> Result<Surface> {
        let Params { widths: [width, ..], heights, pitches, plane_count, .. } = self.params;
        let geometry = Geometry { width, height: heights[0], plane_count, heights, pitches };
        through_egl(current, opening, 0, &geometry.strides(opening)?, || {
            let library = LIBRARY.as_ref().expect("it made this");
            // SAFETY: without a display, the library uses its own.
            let image = DRIVER.pass(|| unsafe { (library.new_image)(ptr::null_mut(), self.fd) })?;
            if image.is_null() {
                return Err(egl_failure("NvEGLImageFromFd failed".into()));
            }
            let kept = Image(image.expose_provenance());
            // SAFETY: the caller keeps the buffer, and so the surface.
            Ok((unsafe { register(current, image) }?, kept))
        })
    }
}

/// An EGL image that nobody else knows of.
struct Image(usize);

impl Drop for Image {
    fn drop(&mut self) {
        let image = ptr::with_exposed_provenance_mut(self.0);
        // SAFETY: it came from `NvEGLImageFromFd`, with the same display.
        let _ = succeeds(|library| unsafe { (library.destroy_image)(ptr::null_mut(), image) });
    }
}

/// A surface of our own, as the memory of a buffer. NVIDIA's memories cannot be shared, so a copy of
/// a buffer may outlast its surface's turn. This one is shared with the copy, which keeps it out of the pool.
struct Owned {
    fd: c_int,
    description: (usize, usize),
}

impl Owned {
    fn new(mut wanted: [u32; 7]) -> Option<Self> {
        let mut fd = -1;
        // SAFETY: the pointers are to an int and a whole `NvBufferCreateParams`.
        let is_made = succeeds(|library| unsafe { (library.create)(&mut fd, &mut wanted) }).ok()?;
        let mut owned = is_made.then(|| Self { fd, description: (0, 0) })?;
        let Params { description, description_bytes, .. } = NvBuffer::of(fd).ok()?.params;
        owned.description = (description, description_bytes as usize);
        (description != 0).then_some(owned)
    }
}

impl AsMut<[u8]> for Owned {
    fn as_mut(&mut self) -> &mut [u8] {
        let (start, bytes) = self.description;
        // SAFETY: the library keeps its description there until the surface is destroyed.
        unsafe { std::slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(start), bytes) }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the surface is ours, and its memory's registration has gone.
        let _ = succeeds(|library| unsafe { (library.destroy)(self.fd) });
    }
}

pub fn new_pool(color_format: u32, spec: PoolSpec) -> Result<Pool> {
    const SURFACE_ARRAY: u32 = 0;
    const PITCH_LINEAR: u32 = 0;
    const CONVERTERS_TAG: u32 = 0xf01;
    let info = spec.format.video.as_ref().expect("NVMM holds video");
    // Chroma needs even sides, to which nvvidconv rounds too.
    let [width, height] = [info.width(), info.height()].map(|side| side.next_multiple_of(2));
    let pool: SurfacePool = glib::Object::new();
    let wanted = [width, height, SURFACE_ARRAY, 0, PITCH_LINEAR, color_format, CONVERTERS_TAG];
    pool.imp().wanted.get_or_init(|| wanted);
    let bytes = description_bytes().ok_or_else(Pool::failure)?;
    Pool::new(pool.upcast(), "JetPack 4's NVMM", PoolSpec { bytes, ..spec }, None, &[])
}

glib::wrapper! {
    pub struct SurfacePool(ObjectSubclass<SurfacePoolImp>) @extends gst::BufferPool, gst::Object;
}

#[derive(Default)]
pub struct SurfacePoolImp {
    /// `NvBufferCreateParams`.
    wanted: OnceLock<[u32; 7]>,
}

#[glib::object_subclass]
impl ObjectSubclass for SurfacePoolImp {
    const NAME: &'static str = "GstRsCudaNvBufferPool";
    type Type = SurfacePool;
    type ParentType = gst::BufferPool;
}

impl ObjectImpl for SurfacePoolImp {}
impl GstObjectImpl for SurfacePoolImp {}

impl BufferPoolImpl for SurfacePoolImp {
    fn alloc_buffer(
        &self,
        _: Option<&gst::BufferPoolAcquireParams>,
    ) -> Result<gst::Buffer, gst::FlowError> {
        let surface = self.wanted.get().copied().and_then(Owned::new);
        surface.map(gst::Buffer::from_mut_slice).ok_or(gst::FlowError::Error)
    }
}
