//! An EGL image as CUDA sees it, which is how a Jetson's GPU reaches the memory of its cameras and codecs.

use std::ffi::c_void;
use std::ptr;

use super::context::Handle;
use super::driver::{self, call};
use super::{Context, Current, Result};

/// `CUeglFrame`.
#[repr(C)]
#[derive(Default)]
pub struct EglFrame {
    /// Device addresses, or CUDA arrays.
    pub planes: [u64; 3],
    pub width: u32,
    pub height: u32,
    _depth: u32,
    /// The first plane's stride. CUDA does not give the others'.
    pub pitch: u32,
    pub plane_count: u32,
    _channels: u32,
    /// Or else the planes are arrays.
    pub is_pitch_linear: u32,
    _formats: [u32; 2],
}

pub struct Registration {
    context: Context,
    resource: Handle<c_void>,
    pub frame: EglFrame,
}

impl Registration {
    /// # Safety
    ///
    /// `image` must be an `EGLImage`, whose surface outlives the registration.
    pub unsafe fn new(current: &Current, image: *mut c_void) -> Result<Self> {
        let mut resource = ptr::null_mut();
        // SAFETY: a context is current, the pointers are to locals, and the rest is the caller's promise.
        unsafe {
            call(driver::register_image(&mut resource, image, 0))?;
            let (context, frame) = (current.context().clone(), EglFrame::default());
            let mut registration = Self { context, resource: Handle(resource), frame };
            call(driver::get_frame((&raw mut registration.frame).cast(), resource, 0, 0))?;
            Ok(registration)
        }
    }

    pub fn context(&self) -> &Context {
        &self.context
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: the resource is ours, and each job on it has been waited for.
        self.context.release(|| unsafe { driver::unregister(self.resource.0) });
    }
}
