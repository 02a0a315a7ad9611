//! Shared libraries that are opened at run time and never closed.

use std::ffi::{CStr, OsStr, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};

pub struct Library(ManuallyDrop<unix::Library>);

impl Library {
    /// Fails with the loader's message.
    pub fn open(name: impl AsRef<OsStr>) -> Result<Self, String> {
        // SAFETY: only NVIDIA's and GStreamer's libraries are opened, whose initialisers need nothing.
        let opened = unsafe { unix::Library::open(Some(name.as_ref()), RTLD_NOW | RTLD_LOCAL) };
        opened.map(|library| Self(ManuallyDrop::new(library))).map_err(|error| {
            std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
        })
    }

    /// # Safety
    ///
    /// `F` must be the function's pointer type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller's promise, and the library stays open.
        unsafe { self.0.get::<F>(name) }.ok().map(|symbol| *symbol)
    }
}

/// Where NVIDIA's installers put the toolkit, unless `CUDA_HOME` says otherwise.
pub fn toolkit() -> PathBuf {
    std::env::var_os("CUDA_HOME").map_or("/usr/local/cuda".into(), PathBuf::from)
}

/// Opens, one at a time, the installed versions of one of the toolkit's libraries. `versions` are CUDA's
/// major version and the file's suffix, newest first. Those newer than the driver come last.
pub fn toolkit_libraries(
    name: &str,
    versions: &[(u32, &str)],
    driver_major: u32,
) -> impl Iterator<Item = Library> {
    let mut versions = versions.to_vec();
    versions.sort_by_key(|(major, _)| *major > driver_major);
    let paths = versions.into_iter().flat_map(move |(_, suffix)| {
        [PathBuf::new(), toolkit().join("lib64")]
            .map(|folder| folder.join(format!("{name}.so.{suffix}")))
    });
    paths.filter_map(|path| Library::open(path).ok())
}

/// The folder of the loaded library that `address` lies in.
pub fn folder_of(address: usize) -> Option<PathBuf> {
    // SAFETY: `dladdr` follows no pointer but that to the local, and on success names a file.
    let path = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as *const c_void, &mut info) != 0)
            .then(|| CStr::from_ptr(info.dli_fname))?
    };
    Some(PathBuf::from(OsStr::from_bytes(path.to_bytes())).parent()?.into())
}
