//! `memory:NVMM`, the memory of a Jetson's cameras and codecs and of DeepStream.
//!
//! A buffer holds a description of one or more surfaces. On a PC those are CUDA memory. On a Jetson
//! each is reached by mapping it as an EGL image and registering that with CUDA.

use std::ffi::c_void;
use std::sync::Arc;

use glib::translate::IntoGlib;

use super::nvbufsurface::{self as nv, Header, INSTALLED, Image, Params};
use super::{Access, Batch, Camera, Home, Kind, Opening, Pool, PoolSpec, Surface};
use crate::cuda::{Current, DeviceInfo, Planes, Registration};
use crate::failure::{Failure, Result};
use crate::layout::{MAX_PLANE_BYTES, Plane, PlaneShape};

/// Each format with NVIDIA's numbers for it, of which there is one for each colorimetry.
const FORMATS: [(&str, &[u32]); 11] = [
    ("NV12", &[6, 7, 33, 34, 36]),
    ("I420", &[2, 4, 31, 32, 35]),
    ("P010_10LE", &[29, 37, 38, 39, 40]),
    ("Y444", &[18, 71, 72, 73, 74]),
    ("UYVY", &[10, 11, 89, 90, 91]),
    ("RGBA", &[19]),
    ("BGRx", &[24]),
    ("RGB", &[27]),
    ("BGR", &[28]),
    ("GRAY8", &[1, 88]),
    ("GRAY16_LE", &[92]),
];
const LARGEST_BATCH: u32 = 1024;
const WAY_ROUND: &str =
    "Put \"nvvidconv ! video/x-raw,format=NV12\" before this element, and nvvidconv after it";

pub struct Nvmm;

/// A buffer's header, once it has been checked. It lies in the buffer's memory.
struct Described {
    header: *mut Header,
    params_bytes: usize,
    batch: Batch,
    filled: usize,
}

impl Described {
    /// NVIDIA's memory stays where it is when it is unmapped, and its own elements count on that.
    fn new(buffer: &gst::BufferRef) -> Result<Self> {
        let refuse = |problem: String| {
            Err(Failure::bad_buffer(format!("An NVMM buffer {problem}. {WAY_ROUND}")))
        };
        if buffer.size() == nv::JETPACK_4_BYTES {
            return refuse("is of JetPack 4's older kind, which cannot be used as it is".into());
        }
        let sizes = nv::SIZES
            .into_iter()
            .find(|(bytes, _)| *bytes == buffer.size() && buffer.n_memory() == 1);
        let Some(((header_bytes, params_bytes), mapped)) =
            sizes.zip(sizes.and_then(|_| buffer.map_readable().ok()))
        else {
            return refuse(format!(
                "has {} bytes, which is the size of no known NvBufSurface",
                buffer.size()
            ));
        };
        let header = mapped.as_ptr().cast::<Header>().cast_mut();
        // SAFETY: the memory is larger than a `Header`, for which any bits will do.
        let Header { gpu_id, batch_size: size, filled, memory_type, surfaces, .. } =
            unsafe { header.read_unaligned() };
        if !(1..=LARGEST_BATCH).contains(&size)
            || filled > size
            || surfaces.is_null()
            || !(header.is_aligned() && surfaces.cast::<Params>().is_aligned())
        {
            return refuse(format!(
                "is no NvBufSurface: it claims {filled} of {size} surfaces at {surfaces:?}"
            ));
        }
        if !(nv::PINNED..=nv::JETSON).contains(&memory_type) {
            return refuse(format!("has the unknown memory type {memory_type}"));
        }
        // NVIDIA's pool leaves the count at 0, and not every producer of single frames sets it.
        let filled = if size == 1 { 1 } else { filled as usize };
        Ok(Self {
            header,
            params_bytes,
            batch: Batch { size, memory_type, gpu_id, header_bytes },
            filled,
        })
    }

    fn params(&self, index: usize) -> *mut Params {
        assert!(index < self.batch.size as usize);
        // SAFETY: the header is in a live buffer, and lists that many surfaces.
        unsafe { (*self.header).surfaces.add(index * self.params_bytes).cast() }
    }
}

impl Kind for Nvmm {
    fn feature(&self) -> Option<&'static str> {
        Some("memory:NVMM")
    }

    fn holds(&self, format: &str) -> bool {
        INSTALLED.is_some() && FORMATS.iter().any(|(name, _)| *name == format)
    }

    fn is_usable(&self, device: Option<&DeviceInfo>) -> bool {
        device.is_some()
    }

    /// JetPack 4's nvvidconv takes NVMM whenever it can, and would fill it with its older buffers.
    fn is_last_resort(&self, device: &DeviceInfo) -> bool {
        device.is_integrated && device.driver_major < 11
    }

    fn home_of(&self, buffer: &gst::BufferRef, device_id: Option<u32>) -> Result<Option<Home>> {
        let Batch { gpu_id, memory_type, .. } = Described::new(buffer)?.batch;
        Ok((device_id.is_none() && memory_type != nv::JETSON)
            .then(|| Home::primary(gpu_id))
            .transpose()?)
    }

    fn needs_like_input(&self) -> bool {
        true
    }

    fn batch_of(&self, buffer: &gst::BufferRef) -> Result<Option<Batch>> {
        Ok(Some(Described::new(buffer)?.batch))
    }

    /// A surface's number for its format gives its range and matrix too, which caps may lack.
    fn label_like(&self, output: &mut gst::BufferRef, input: &gst::BufferRef) -> Result<()> {
        let (output, input) = (Described::new(output)?, Described::new(input)?);
        for index in 0..output.filled.min(input.filled) {
            // SAFETY: checked headers list live surfaces, and nothing else is using the output.
            unsafe { (*output.params(index)).color_format = (*input.params(index)).color_format };
        }
        Ok(())
    }

    fn has_better_pool(&self, _: Option<&Home>) -> bool {
        true
    }

    /// Only for outputs. NVIDIA's elements each fill a pool of their own.
    fn new_pool(&self, _: Option<&Home>, spec: PoolSpec) -> Result<Pool> {
        let (libraries, batch) = INSTALLED.as_ref().zip(spec.batch).ok_or_else(Pool::failure)?;
        let pool = libraries.new_pool();
        let fields =
            [("memtype", batch.memory_type), ("gpu-id", batch.gpu_id), ("batch-size", batch.size)];
        Pool::new(pool, "NVMM", PoolSpec { bytes: batch.header_bytes, ..spec }, None, &fields)
    }

    unsafe fn open(&self, opening: Opening) -> Result<Vec<Surface>> {
        let Opening { home, buffer, access, .. } = opening;
        let (_, current) = home.expect("NVMM is negotiated only on the GPU");
        let described = Described::new(buffer)?;
        let (Batch { size, memory_type, gpu_id, .. }, device_id) =
            (described.batch, current.context().device().id);
        if memory_type == nv::DEVICE && gpu_id != device_id {
            return Err(Failure::bad_buffer(format!(
                "An NVMM buffer is on GPU {gpu_id}, but this element runs on {device_id}. Set cuda-device-id and upstream's gpu-id alike"
            )));
        }
        let count = match access {
            Access::Read => described.filled,
            Access::Write { surfaces: count, .. } => {
                // SAFETY: the header is in the buffer, which nothing else is using.
                unsafe { (*described.header).filled = count as u32 };
                count
            }
        };
        let cameras = nv::cameras(buffer);
        let surface = |index: usize| {
            // SAFETY: a checked header lists live surfaces.
            let params = unsafe { &*described.params(index) };
            let planes = check(params, memory_type, opening)?;
            let camera = cameras
                .get(&index)
                .copied()
                .or((size > 1).then_some(Camera { id: (index as u32, 0), frame: 0 }));
            let (planes, hold): (_, Box<dyn Send>) = match memory_type {
                nv::PINNED => {
                    let planes = planes
                        .iter()
                        .map(|plane| Plane { data: plane.data as *mut u8, stride: plane.stride });
                    (Planes::Host { planes: planes.collect(), is_pinned: true }, Box::new(()))
                }
                nv::DEVICE | nv::UNIFIED => (Planes::Device(planes), Box::new(())),
                _ => {
                    // SAFETY: the caller keeps the buffer for as long as the surface.
                    let mapped = unsafe { registered(current, buffer, &described, index, access) }?;
                    (mapped.planes(&planes, opening.shapes)?, Box::new(mapped))
                }
            };
            Ok(Surface { camera, ..Surface::new(planes, hold) })
        };
        (0..count).map(surface).collect()
    }
}

/// The planes' strides, and their addresses unless they are a Jetson's, if the surface is as the caps say.
fn check(params: &Params, memory_type: u32, opening: Opening) -> Result<Vec<Plane<u64>>> {
    let Opening { format, shapes, .. } = opening;
    let info = format.video.as_ref().expect("NVMM holds video");
    let refuse = |problem: String| {
        Err(Failure::bad_buffer(format!(
            "An NVMM surface {problem}. Put nvvidconv or nvvideoconvert before this element"
        )))
    };
    let name = FORMATS
        .iter()
        .find(|(_, numbers)| numbers.contains(&params.color_format))
        .map(|(name, _)| *name);
    if name != Some(info.name()) {
        let actual =
            name.map_or(format!("the unknown colour format {}", params.color_format), String::from);
        return refuse(format!("has {actual}, but its caps say {}", info.name()));
    }
    // A surface may be rounded up to whole macroblocks.
    let fits = |actual: u32, stated: u32| (stated..=stated.next_multiple_of(16)).contains(&actual);
    if !fits(params.width, info.width()) || !fits(params.height, info.height()) {
        return refuse(format!(
            "is {}x{}, but its caps say {}x{}",
            params.width,
            params.height,
            info.width(),
            info.height()
        ));
    }
    let plane = |(index, shape): (usize, &PlaneShape)| {
        let (offset, stride) = (params.offsets[index] as usize, params.pitches[index] as usize);
        let data = params.data.wrapping_add(offset as u64);
        let is_whole = stride >= shape.row_bytes
            && params.heights[index] as usize >= shape.rows
            && shape.span(stride) <= MAX_PLANE_BYTES;
        let is_inside = params.data != 0
            && params.is_block_linear == 0
            && offset + shape.span(stride) <= params.bytes as usize;
        let is_aligned = |bytes: usize| bytes.is_multiple_of(format.layout.sample_type().bytes());
        (is_whole
            && is_aligned(stride)
            && (memory_type == nv::JETSON || is_inside && is_aligned(data as usize)))
        .then_some(Plane { data, stride })
    };
    match shapes.iter().enumerate().map(plane).collect() {
        Some(planes) if params.plane_count as usize == shapes.len() => Ok(planes),
        _ => refuse(format!(
            "does not have the planes of {} {}x{}",
            info.name(),
            info.width(),
            info.height()
        )),
    }
}

/// The fields are in the order in which they must be undone.
struct MappedImage {
    registration: Registration,
    image: Image,
}

// SAFETY: a shared reference only reads the registration's frame.
unsafe impl Sync for MappedImage {}

impl MappedImage {
    /// `described` has the strides, since CUDA gives only the first plane's.
    fn planes(&self, described: &[Plane<u64>], shapes: &[PlaneShape]) -> Result<Planes> {
        let frame = &self.registration.frame;
        let is_pitch_linear = frame.is_pitch_linear != 0;
        if frame.plane_count as usize != shapes.len()
            || (frame.height as usize) < shapes[0].rows
            || is_pitch_linear && frame.pitch as usize != described[0].stride
        {
            return Err(Failure::bad_buffer(format!(
                "An NVMM surface's EGL image is not as the surface says. {WAY_ROUND}"
            )));
        }
        let planes = frame.planes.into_iter().zip(described);
        Ok(match is_pitch_linear {
            true => Planes::Device(
                planes.map(|(data, plane)| Plane { data, stride: plane.stride }).collect(),
            ),
            false => Planes::Arrays(planes.map(|(array, _)| array).collect()),
        })
    }
}

/// Mapping and registering are calls into the kernel driver for each frame. So an output's registration stays with its memory, for
/// the next time round the pool and for our elements downstream. That is not done for another element's
/// memory, whose surface may change or go without notice.
///
/// # Safety
///
/// The buffer must outlive the result.
unsafe fn registered(
    current: &Current,
    buffer: &gst::BufferRef,
    described: &Described,
    index: usize,
    access: Access,
) -> Result<Arc<MappedImage>> {
    unsafe extern "C" fn release(kept: *mut c_void) {
        // SAFETY: it came from `Arc::into_raw` below.
        drop(unsafe { Arc::from_raw(kept.cast::<MappedImage>()) });
    }
    let egl_failure = |cause: String| {
        Failure::new(
            gst::LibraryError::Failed,
            format!(
                "An NVMM surface could not be reached through EGL: {cause}. The usual cause is a DISPLAY that ssh has set. Unset it"
            ),
        )
    };
    let (memory, libraries) = (
        buffer.peek_memory(0).as_mut_ptr().cast(),
        INSTALLED.as_ref().expect("NVMM was negotiated"),
    );
    let key = glib::Quark::from_str(format!("rscuda-registration-{index}")).into_glib();
    // SAFETY: only this function sets the key. GStreamer calls `release` before it frees the memory and
    // so the surface, and until then the caller's buffer keeps both.
    unsafe {
        let kept = gst::ffi::gst_mini_object_get_qdata(memory, key).cast::<MappedImage>();
        match kept.as_ref() {
            Some(stale) if !stale.image.is_still_mapped() => {
                gst::ffi::gst_mini_object_set_qdata(memory, key, std::ptr::null_mut(), None)
            }
            Some(usable) if usable.registration.context() == current.context() => {
                Arc::increment_strong_count(kept);
                return Ok(Arc::from_raw(kept));
            }
            _ => {}
        }
        let image = Image::map(libraries, described.header, index, described.params(index))
            .map_err(|status| {
                egl_failure(format!("NvBufSurfaceMapEglImage failed with {status}"))
            })?;
        let registration =
            Registration::new(current, image.handle).map_err(|error| match error {
                crate::cuda::Error::Exiting => error.into(),
                error => egl_failure(error.to_string()),
            })?;
        let mapped = Arc::new(MappedImage { registration, image });
        if access != Access::Read {
            let kept = Arc::into_raw(mapped.clone()).cast_mut().cast();
            gst::ffi::gst_mini_object_set_qdata(memory, key, kept, Some(release));
        }
        Ok(mapped)
    }
}
