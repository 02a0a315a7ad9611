//! Compiles a user's source with NVRTC, which is opened only when that is needed.

use std::collections::VecDeque;
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr;
use std::sync::{Arc, Mutex, Once};

use once_cell::sync::OnceCell;

use super::device::DeviceInfo;
use super::{Library, process};
use crate::user_kernel::Program;
use crate::user_kernel::source::Source;

/// CUDA's major version and the library's suffix, newest first.
const VERSIONS: [(u32, &str); 6] =
    [(13, "13"), (12, "12"), (11, "11.2"), (11, "11.1"), (11, "11.0"), (10, "10.2")];
/// The loader's own path, then where NVIDIA's installers put it.
const FOLDERS: [&str; 2] = ["", "/usr/local/cuda/lib64/"];
const CACHED_PROGRAMS: usize = 32;

type Handle = *mut c_void;
type Strings = *const *const c_char;
/// One function that gives a length, and one that fills a buffer of that length.
type Getter = (
    unsafe extern "C" fn(Handle, *mut usize) -> c_int,
    unsafe extern "C" fn(Handle, *mut u8) -> c_int,
);

struct Nvrtc {
    create: unsafe extern "C" fn(
        *mut Handle,
        *const c_char,
        *const c_char,
        c_int,
        Strings,
        Strings,
    ) -> c_int,
    compile: unsafe extern "C" fn(Handle, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
    log: Getter,
    ptx: Getter,
    /// From CUDA 11.1.
    cubin: Option<Getter>,
    /// Compute capabilities, 53 for 5.3.
    architectures: Vec<c_int>,
}

impl Nvrtc {
    /// Code from a later major version than the driver's would not load, so that comes last.
    fn find(device: &DeviceInfo) -> Option<Self> {
        let mut versions = VERSIONS;
        versions.sort_by_key(|(major, _)| *major > device.driver_major);
        let names = versions
            .iter()
            .flat_map(|(_, suffix)| FOLDERS.map(|folder| format!("{folder}libnvrtc.so.{suffix}")));
        names
            .filter_map(|name| Library::open(&CString::new(name).ok()?).ok())
            .find_map(|library| Self::bind(&library))
    }

    fn bind(library: &Library) -> Option<Self> {
        type List = unsafe extern "C" fn(*mut c_int) -> c_int;
        // SAFETY: the types are the signatures in nvrtc.h, and the list has room for its count.
        unsafe {
            let listing = library
                .function::<List>(c"nvrtcGetNumSupportedArchs")
                .zip(library.function::<List>(c"nvrtcGetSupportedArchs"));
            // What CUDA 10.2 to 11.1, which cannot be asked, all know.
            let mut architectures = vec![35, 50, 52, 53, 60, 61, 62, 70, 72, 75];
            if let Some((get_count, get_list)) = listing {
                let mut count = 0;
                get_count(&mut count);
                architectures = vec![0; count as usize];
                get_list(architectures.as_mut_ptr());
            }
            Some(Self {
                create: library.function(c"nvrtcCreateProgram")?,
                compile: library.function(c"nvrtcCompileProgram")?,
                destroy: library.function(c"nvrtcDestroyProgram")?,
                log: (
                    library.function(c"nvrtcGetProgramLogSize")?,
                    library.function(c"nvrtcGetProgramLog")?,
                ),
                ptx: (library.function(c"nvrtcGetPTXSize")?, library.function(c"nvrtcGetPTX")?),
                cubin: library
                    .function(c"nvrtcGetCUBINSize")
                    .zip(library.function(c"nvrtcGetCUBIN")),
                architectures,
            })
        }
    }

    fn compile(&self, source: &Source, capability: u32) -> Result<Program, String> {
        let usable = self
            .architectures
            .iter()
            .map(|architecture| *architecture as u32)
            .filter(|architecture| *architecture <= capability);
        let architecture = usable
            .max()
            .ok_or("This NVRTC is too new for the GPU. Install that of an earlier CUDA")?;
        // A cubin also loads on a driver that is older than NVRTC, whose PTX it would refuse.
        let cubin = self.cubin.filter(|_| architecture == capability);
        let target = if cubin.is_some() { "sm" } else { "compute" };
        let mut options = vec![
            format!("--gpu-architecture={target}_{architecture}"),
            "--device-as-default-execution-space".into(),
        ];
        // A toolkit, if there is one, has such headers as cuda_fp16.h.
        let folders =
            source.folder.as_deref().into_iter().chain([Path::new("/usr/local/cuda/include")]);
        options.extend(folders.map(|folder| format!("--include-path={}", folder.display())));

        let (header_names, header_texts): (Vec<_>, Vec<_>) = source.headers().into_iter().unzip();
        let [main, header_names, header_texts, options] = [
            vec![&*source.text, &source.name],
            header_names,
            header_texts,
            options.iter().map(String::as_str).collect(),
        ]
        .map(CStrings::new);
        let mut program = ptr::null_mut();
        // SAFETY: the arrays hold as many C strings as stated, each getter's buffer has the length
        // that NVRTC asked for, and the program is destroyed once, after its last use.
        let (is_compiled, log, ptx, cubin) = unsafe {
            let count = header_names.pointers.len() as c_int;
            if (self.create)(
                &mut program,
                main.pointers[0],
                main.pointers[1],
                count,
                header_texts.pointers.as_ptr(),
                header_names.pointers.as_ptr(),
            ) != 0
            {
                return Err("NVRTC could not start. Is memory short?".into());
            }
            let is_compiled = in_c_locale(|| {
                (self.compile)(program, options.pointers.len() as c_int, options.pointers.as_ptr())
            }) == 0;
            let read = |(get_length, get): Getter| {
                let mut length = 0;
                get_length(program, &mut length);
                let mut bytes = vec![0; length];
                if length > 0 {
                    get(program, bytes.as_mut_ptr());
                }
                bytes
            };
            let outputs = (is_compiled, read(self.log), read(self.ptx), cubin.map(read));
            (self.destroy)(&mut program);
            outputs
        };

        let text =
            |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end_matches(['\0', '\n']).to_owned();
        if !is_compiled {
            return Err(format!("The kernel does not compile:\n{}", text(&log)));
        }
        // The PTX says more about parameters' types than the cubin does.
        let program = Program::from_ptx(&text(&ptx))?;
        Ok(Program { image: cubin.unwrap_or(program.image), ..program })
    }
}

struct CStrings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl CStrings {
    fn new(texts: Vec<&str>) -> Self {
        let owned: Vec<_> = texts
            .into_iter()
            .map(|text| CString::new(text).expect("Source refuses a NUL"))
            .collect();
        Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned }
    }
}

/// Keeps the host's decimal comma, on this thread, away from the compiler's number parsing.
fn in_c_locale<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: the locale is in use only until the earlier one is back. glibc's "C" is static.
    unsafe {
        let earlier =
            libc::uselocale(libc::newlocale(libc::LC_ALL_MASK, c"C".as_ptr(), ptr::null_mut()));
        let result = work();
        libc::uselocale(earlier);
        result
    }
}

/// Each source is compiled once for each kind of GPU, however many elements use it.
/// The inner error is the compiler's.
pub fn compile(
    source: &Source,
    device: &DeviceInfo,
) -> super::Result<Result<Arc<Program>, String>> {
    process::COMPILERS.pass(|| compile_or_recall(source, device))
}

fn compile_or_recall(source: &Source, device: &DeviceInfo) -> Result<Arc<Program>, String> {
    static NVRTC: OnceCell<Nvrtc> = OnceCell::new();
    static CACHE: Mutex<VecDeque<(Source, u32, Arc<Program>)>> = Mutex::new(VecDeque::new());
    let nvrtc = NVRTC.get_or_try_init(|| {
        Nvrtc::find(device).ok_or(
            "Compiling needs NVRTC, and no libnvrtc.so from CUDA 10.2 to 13 was found. Install it (apt's cuda-nvrtc-* or libnvrtc*, or pip's \
             nvidia-cuda-nvrtc) and put its folder on LD_LIBRARY_PATH, or give a .ptx or .cubin file",
        )
    })?;
    let mut cache = CACHE.lock().unwrap();
    if let Some((.., program)) =
        cache.iter().find(|entry| entry.0 == *source && entry.1 == device.capability)
    {
        return Ok(program.clone());
    }
    let program = nvrtc.compile(source, device.capability);
    static EXIT_GUARD: Once = Once::new();
    EXIT_GUARD.call_once(process::guard_exit);
    let program = Arc::new(program?);
    if !source.includes_files() {
        cache.truncate(CACHED_PROGRAMS - 1);
        cache.push_front((source.clone(), device.capability, program.clone()));
    }
    Ok(program)
}
