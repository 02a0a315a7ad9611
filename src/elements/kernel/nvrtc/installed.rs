//! Finds the NVRTC that suits a GPU, and the headers that go with it.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::cuda::DeviceInfo;
use crate::library::{Library, folder_of, toolkit, toolkit_libraries};

/// CUDA's major version and the library's suffix, newest first.
const VERSIONS: [(u32, &str); 6] =
    [(13, "13"), (12, "12"), (11, "11.2"), (11, "11.1"), (11, "11.0"), (10, "10.2")];

type Handle = *mut c_void;
type Strings = *const *const c_char;
/// One function that gives a length, and one that fills a buffer of that length.
pub type Getter = (
    unsafe extern "C" fn(Handle, *mut usize) -> c_int,
    unsafe extern "C" fn(Handle, *mut u8) -> c_int,
);

pub struct Nvrtc {
    pub create: unsafe extern "C" fn(
        *mut Handle,
        *const c_char,
        *const c_char,
        c_int,
        Strings,
        Strings,
    ) -> c_int,
    pub compile: unsafe extern "C" fn(Handle, c_int, Strings) -> c_int,
    pub add_instance: unsafe extern "C" fn(Handle, *const c_char) -> c_int,
    pub symbol_of: unsafe extern "C" fn(Handle, *const c_char, *mut *const c_char) -> c_int,
    pub destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
    pub log: Getter,
    pub ptx: Getter,
    /// From CUDA 11.1.
    pub cubin: Option<Getter>,
    /// Compute capabilities, 53 for 5.3.
    architectures: Vec<c_int>,
    /// NVRTC's major and minor version.
    pub version: (c_int, c_int),
    /// Those of its own toolkit, if there is one, with such headers as cuda_fp16.h and CUB.
    pub header_folders: Vec<PathBuf>,
    folder: PathBuf,
}

impl Nvrtc {
    /// The newest that knows the GPU, since each major version drops old ones.
    pub fn for_device(device: &DeviceInfo) -> Result<Arc<Self>, String> {
        static CHOSEN: Mutex<BTreeMap<u32, Arc<Nvrtc>>> = Mutex::new(BTreeMap::new());
        let mut chosen = CHOSEN.lock().unwrap();
        if let Some(nvrtc) = chosen.get(&device.capability) {
            return Ok(nvrtc.clone());
        }
        let libraries = toolkit_libraries("libnvrtc", &VERSIONS, device.driver_major);
        let mut installed = libraries.filter_map(|library| Self::bind(&library)).peekable();
        let Some((major, minor)) = installed.peek().map(|first| first.version) else {
            return Err("Compiling needs NVRTC, and no libnvrtc.so from CUDA 10.2 to 13 was found. Install it (apt's cuda-nvrtc-* or libnvrtc*, or pip's \
                 nvidia-cuda-nvrtc) and put its folder on LD_LIBRARY_PATH, or give a .ptx or .cubin file".into());
        };
        let nvrtc = installed
            .find(|nvrtc| nvrtc.architecture_for(device.capability).is_some())
            .ok_or_else(|| {
                format!(
                    "NVRTC {major}.{minor} is too new for the {}. Install that of an earlier CUDA",
                    device.name
                )
            })?;
        nvrtc.load_builtins();
        Ok(chosen.entry(device.capability).or_insert(Arc::new(nvrtc)).clone())
    }

    pub fn architecture_for(&self, capability: u32) -> Option<u32> {
        self.architectures
            .iter()
            .map(|known| *known as u32)
            .filter(|known| *known <= capability)
            .max()
    }

    fn bind(library: &Library) -> Option<Self> {
        type List = unsafe extern "C" fn(*mut c_int) -> c_int;
        // SAFETY: the types are the signatures in nvrtc.h, and the list has room for its count.
        unsafe {
            let listing = library
                .function::<List>("nvrtcGetNumSupportedArchs")
                .zip(library.function::<List>("nvrtcGetSupportedArchs"));
            // What CUDA 10.2 to 11.1, which cannot be asked, all know.
            let mut architectures = vec![35, 50, 52, 53, 60, 61, 62, 70, 72, 75];
            if let Some((get_count, get_list)) = listing {
                let mut count = 0;
                get_count(&mut count);
                architectures = vec![0; count as usize];
                get_list(architectures.as_mut_ptr());
            }
            let get_version = library
                .function::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>(
                    "nvrtcVersion",
                )?;
            let mut version = (0, 0);
            get_version(&mut version.0, &mut version.1);
            let folder = folder_of(get_version as usize)?;
            Some(Self {
                create: library.function("nvrtcCreateProgram")?,
                compile: library.function("nvrtcCompileProgram")?,
                add_instance: library.function("nvrtcAddNameExpression")?,
                symbol_of: library.function("nvrtcGetLoweredName")?,
                destroy: library.function("nvrtcDestroyProgram")?,
                log: (
                    library.function("nvrtcGetProgramLogSize")?,
                    library.function("nvrtcGetProgramLog")?,
                ),
                ptx: (library.function("nvrtcGetPTXSize")?, library.function("nvrtcGetPTX")?),
                cubin: library.function("nvrtcGetCUBINSize").zip(library.function("nvrtcGetCUBIN")),
                architectures,
                version,
                header_folders: header_folders(&folder),
                folder,
            })
        }
    }

    /// NVRTC opens its builtins by name, which fails unless their folder is on the library path or a
    /// library of that name is loaded already. If this fails too, the compiler's log says so.
    fn load_builtins(&self) -> Option<Library> {
        const UNVERSIONED: &str = "libnvrtc-builtins.so";
        let name = format!("{UNVERSIONED}.{}.{}", self.version.0, self.version.1);
        let path = self.folder.join(&name);
        let library = Library::open(&path).ok();
        if self.version >= (11, 2) {
            return library;
        }
        // Earlier ones ask for the name without a version, which is not the one in the file. So a
        // copy in memory gets that name.
        let mut bytes = std::fs::read(path).ok()?;
        let at = bytes.windows(name.len()).position(|text| text == name.as_bytes())?;
        bytes[at + UNVERSIONED.len()] = 0;
        // SAFETY: the name is a C string, and a new descriptor is ours to own.
        let mut copy = unsafe {
            let descriptor = libc::memfd_create(c"nvrtc-builtins".as_ptr(), libc::MFD_CLOEXEC);
            (descriptor >= 0).then(|| File::from_raw_fd(descriptor))?
        };
        copy.write_all(&bytes).ok()?;
        // It stays open, since the loader would take any later file of this number for the same.
        Library::open(format!("/proc/self/fd/{}", copy.into_raw_fd())).ok()
    }
}

/// Beside `libraries` as in a toolkit or in pip's packages, or else in the toolkit.
fn header_folders(libraries: &Path) -> Vec<PathBuf> {
    let of_pip = ["cuda_runtime", "cuda_cccl", "cuda_nvcc"]
        .map(|package| libraries.join("../..").join(package).join("include"));
    // CUDA 13 moved CUB and libcu++ into a folder of their own.
    let of_toolkit = |root: PathBuf| vec![root.join("include"), root.join("include/cccl")];
    let layouts = [of_toolkit(libraries.join("..")), of_pip.into(), of_toolkit(toolkit())];
    layouts.into_iter().find(|folders| folders[0].join("cuda_fp16.h").exists()).unwrap_or_default()
}
