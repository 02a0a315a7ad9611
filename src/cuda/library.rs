//! Shared libraries that are opened at run time and never closed.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

pub struct Library(NonNull<c_void>);

impl Library {
    /// Fails with the loader's message.
    pub fn open(name: &CStr) -> Result<Self, String> {
        // SAFETY: the name is a C string, and after a failure `dlerror` has one for this thread.
        unsafe {
            let handle =
                NonNull::new(libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL));
            handle
                .map(Self)
                .ok_or_else(|| CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned())
        }
    }

    pub fn address(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the library is open and the name is a C string.
        NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) })
    }

    /// # Safety
    ///
    /// `F` must be the function's pointer type.
    pub unsafe fn function<F>(&self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        // SAFETY: the caller's promise.
        self.address(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }
}
