//! What NVMM's two kinds of buffer share: the formats, the check against the caps, and the way through EGL.

use std::ffi::c_void;
use std::sync::Arc;

use glib::translate::IntoGlib;

use crate::cuda::{self, Current, Planes, Registration};
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::layout::{MAX_PLANE_BYTES, Plane, PlaneShape};
use crate::memory::{Access, Opening, Surface};

pub struct ColorFormat {
    pub name: &'static str,
    /// In an `NvBufSurface`. There is one for each colorimetry.
    pub numbers: &'static [u32],
    /// In JetPack 4.6's `NvBuffer`.
    pub older_numbers: &'static [u32],
}

const fn color(
    name: &'static str,
    numbers: &'static [u32],
    older_numbers: &'static [u32],
) -> ColorFormat {
    ColorFormat { name, numbers, older_numbers }
}

pub const FORMATS: [ColorFormat; 13] = [
    color("NV12", &[6, 7, 33, 34, 36], &[5, 6, 30, 31, 33]),
    color("I420", &[2, 4, 31, 32, 35], &[0, 3, 28, 29, 32]),
    color("P010_10LE", &[29, 37, 38, 39, 40], &[20]),
    color("Y42B", &[46], &[2]),
    color("Y444", &[18, 71, 72, 73, 74], &[36]),
    color("UYVY", &[10, 11, 89, 90, 91], &[9]),
    color("YUY2", &[14, 15], &[13]),
    color("RGBA", &[19], &[17]),
    color("BGRx", &[24], &[18]),
    color("RGB", &[27], &[]),
    color("BGR", &[28], &[]),
    color("GRAY8", &[1, 88], &[37]),
    color("GRAY16_LE", &[92], &[]),
];

/// The numbers of NV12 and I420 go BT.601, its full range, BT.709, its full range, and BT.2020.
pub fn colorimetry_place(format: &Format) -> Option<usize> {
    use gst_video::{VideoColorMatrix, VideoColorRange};
    let info = format.video.as_ref().filter(|info| ["NV12", "I420"].contains(&info.name()))?;
    let is_full = usize::from(info.colorimetry().range() == VideoColorRange::Range0_255);
    Some(match info.colorimetry().matrix() {
        VideoColorMatrix::Bt709 => 2 + is_full,
        VideoColorMatrix::Bt2020 => 4,
        _ => is_full,
    })
}

pub fn number_for(format: &Format) -> Option<u32> {
    let known = FORMATS.iter().find(|known| known.name == super::name_of(format))?;
    Some(known.numbers[colorimetry_place(format)?])
}

/// The remedy goes through system memory, since `nvvidconv` between equal caps passes its buffers on as they are.
#[track_caller]
pub fn refusal(problem: String) -> Failure {
    Failure::bad_buffer(format!(
        "An NVMM {problem}. Put \"nvvidconv ! video/x-raw\" before this element, and nvvidconv after it. On a PC, that is nvvideoconvert"
    ))
}

#[track_caller]
pub fn egl_failure(cause: String) -> Failure {
    Failure::new(
        gst::LibraryError::Failed,
        format!(
            "An NVMM surface could not be reached through EGL: {cause}. The usual cause is a DISPLAY that ssh has set. Unset it"
        ),
    )
}

/// What a surface says of itself.
pub struct Geometry {
    pub width: u32,
    pub height: u32,
    pub plane_count: u32,
    pub heights: [u32; 4],
    pub pitches: [u32; 4],
}

impl Geometry {
    /// Each plane's, if the surface is as the caps say.
    pub fn strides(&self, opening: Opening) -> Result<Vec<usize>> {
        let (&Self { width, height, .. }, Opening { format, shapes, .. }) = (self, opening);
        let info = format.video.as_ref().expect("NVMM holds video");
        // A surface may be rounded up to whole macroblocks.
        let fits =
            |actual: u32, stated: u32| (stated..=stated.next_multiple_of(16)).contains(&actual);
        if !fits(width, info.width()) || !fits(height, info.height()) {
            let stated = format!("{}x{}", info.width(), info.height());
            return Err(refusal(format!("surface is {width}x{height}, but its caps say {stated}")));
        }
        let stride = |(index, shape): (usize, &PlaneShape)| {
            let stride = self.pitches[index] as usize;
            let is_whole = self.plane_count as usize == shapes.len()
                && stride >= shape.row_bytes
                && stride.is_multiple_of(format.layout.sample_type().bytes())
                && fits(self.heights[index], shape.rows as u32)
                && shape.span(stride) <= MAX_PLANE_BYTES;
            is_whole.then_some(stride).ok_or_else(|| Self::unlike(opening))
        };
        shapes.iter().enumerate().map(stride).collect()
    }

    pub fn unlike(opening: Opening) -> Failure {
        refusal(format!("surface does not have the planes of {}", opening.format))
    }
}

/// # Safety
///
/// `image` must be an `EGLImage`, whose surface outlives the registration.
pub unsafe fn register(current: &Current, image: *mut c_void) -> Result<Registration> {
    // SAFETY: the caller's promise.
    unsafe { Registration::new(current, image) }.map_err(|error| match error {
        cuda::Error::Exiting => error.into(),
        error => egl_failure(error.to_string()),
    })
}

/// With what must be let go after it.
type Registered = (Registration, Box<dyn Send + Sync>);

/// Opens a Jetson's surface, which is number `index` of its buffer. CUDA gives only the first of the `strides`.
///
/// Registering is a call into the kernel driver. So an output's registration stays with its memory, for the next
/// time round the pool and for our elements downstream. That is not done for another element's memory, whose
/// surface may change or go without notice.
pub fn through_egl<I: Send + Sync + 'static>(
    current: &Current,
    Opening { buffer, shapes, access, .. }: Opening,
    index: usize,
    strides: &[usize],
    register: impl FnOnce() -> Result<(Registration, I)>,
) -> Result<Surface> {
    unsafe extern "C" fn release(kept: *mut c_void) {
        // SAFETY: it came from `Box::into_raw` below.
        drop(unsafe { Box::from_raw(kept.cast::<Arc<Registered>>()) });
    }
    let memory = buffer.peek_memory(0).as_mut_ptr().cast();
    let key = glib::Quark::from_str(format!("rscuda-registration-{index}")).into_glib();
    // SAFETY: only this function sets the key, and only on an output, which nothing else is using.
    let kept = unsafe {
        gst::ffi::gst_mini_object_get_qdata(memory, key).cast::<Arc<Registered>>().as_ref()
    };
    let registered = match kept.filter(|kept| kept.0.context() == current.context()) {
        Some(kept) => kept.clone(),
        None => {
            let (registration, image) = register()?;
            let registered: Arc<Registered> = Arc::new((registration, Box::new(image)));
            if access != Access::Read {
                let kept = Box::into_raw(Box::new(registered.clone())).cast();
                // SAFETY: GStreamer calls `release` before it frees the memory, and so the surface.
                unsafe { gst::ffi::gst_mini_object_set_qdata(memory, key, kept, Some(release)) };
            }
            registered
        }
    };

    let frame = &registered.0.frame;
    let is_pitch_linear = frame.is_pitch_linear != 0;
    if frame.plane_count as usize != shapes.len()
        || (frame.height as usize) < shapes[0].rows
        || is_pitch_linear && frame.pitch as usize != strides[0]
    {
        return Err(refusal("surface's EGL image is not as the surface says".into()));
    }
    let planes = frame.planes.into_iter().zip(strides);
    let planes = match is_pitch_linear {
        true => Planes::Device(planes.map(|(data, &stride)| Plane { data, stride }).collect()),
        false => Planes::Arrays(planes.map(|(array, _)| array).collect()),
    };
    Ok(Surface::new(planes, registered))
}
