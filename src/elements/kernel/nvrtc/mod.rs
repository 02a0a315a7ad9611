//! Compiles a user's source with NVRTC, which is opened only when that is needed.

mod installed;

use std::collections::VecDeque;
use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr;
use std::sync::{Arc, Mutex, Once};
use std::time::Instant;

use self::installed::{Getter, Nvrtc};
use super::plan::source::Source;
use super::plan::{Program, declarations};
use crate::cuda::{self, DeviceInfo, process};
use crate::operation::Report;

const CACHED_PROGRAMS: usize = 32;

impl Nvrtc {
    fn compile(&self, source: &Source, capability: u32) -> Result<Program, String> {
        let architecture = self.architecture_for(capability).expect("it was chosen for this GPU");
        // A cubin also loads on a driver that is older than NVRTC, whose PTX it would refuse.
        let cubin = self.cubin.filter(|_| architecture == capability);
        let target = if cubin.is_some() { "sm" } else { "compute" };
        let mut options = vec![
            format!("--gpu-architecture={target}_{architecture}"),
            "--device-as-default-execution-space".into(),
        ];
        // From 12 on, the default is C++17. Before, it is C++03.
        if self.version.0 < 12 && !source.options.iter().any(|option| option.contains("-std=")) {
            options.push(format!("--std=c++{}", if self.version.0 == 11 { 17 } else { 14 }));
        }
        options.extend(source.options.iter().cloned());
        let folders = source.folder.iter().chain(&self.header_folders);
        options.extend(folders.map(|folder| format!("--include-path={}", folder.display())));

        let (header_names, header_texts): (Vec<_>, Vec<_>) = source.headers().into_iter().unzip();
        let [main, header_names, header_texts, options, instances] = [
            vec![&*source.text, &source.name],
            header_names,
            header_texts,
            options.iter().map(String::as_str).collect(),
            source.instances.iter().map(String::as_str).collect(),
        ]
        .map(CStrings::new);
        let mut program = ptr::null_mut();
        // SAFETY: the arrays hold as many C strings as stated, each getter's buffer has the length
        // that NVRTC asked for, and the program is destroyed once, after its last use.
        let (is_compiled, log, ptx, cubin, symbols) = unsafe {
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
            for instance in &instances.pointers {
                (self.add_instance)(program, *instance);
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
            let symbol = |instance: &*const c_char| {
                let mut symbol = ptr::null();
                let is_found =
                    is_compiled && (self.symbol_of)(program, *instance, &mut symbol) == 0;
                if is_found {
                    CStr::from_ptr(symbol).to_string_lossy().into_owned()
                } else {
                    String::new()
                }
            };
            let symbols: Vec<_> = instances.pointers.iter().map(symbol).collect();
            let outputs = (is_compiled, read(self.log), read(self.ptx), cubin.map(read), symbols);
            (self.destroy)(&mut program);
            outputs
        };

        let text =
            |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end_matches(['\0', '\n']).to_owned();
        if !is_compiled {
            return Err(format!("The kernel does not compile:\n{}", text(&log)));
        }
        // The PTX says more about parameters' types than the cubin does.
        let mut program = Program::from_ptx(&text(&ptx))?;
        declarations::add_types(&mut program, &source.text);
        program.instances = source.instances.iter().cloned().zip(symbols).collect();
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
    report: &Report,
) -> cuda::Result<Result<Arc<Program>, String>> {
    process::COMPILERS.pass(|| compile_or_recall(source, device, report))
}

fn compile_or_recall(
    source: &Source,
    device: &DeviceInfo,
    report: &Report,
) -> Result<Arc<Program>, String> {
    static CACHE: Mutex<VecDeque<(Source, u32, Arc<Program>)>> = Mutex::new(VecDeque::new());
    let mut cache = CACHE.lock().unwrap();
    if let Some((.., program)) =
        cache.iter().find(|entry| entry.0 == *source && entry.1 == device.capability)
    {
        return Ok(program.clone());
    }
    let (nvrtc, started) = (Nvrtc::for_device(device)?, Instant::now());
    let program = nvrtc.compile(source, device.capability).or_else(|log| {
        // nvcc includes the headers with `uint` and `M_PI` by itself. Code for NVRTC may define such names otherwise.
        let mut helped = source.clone();
        helped.options.push("--pre-include=rscuda_standard.h".into());
        if log.contains("is undefined") {
            nvrtc.compile(&helped, device.capability)
        } else {
            Err(log)
        }
    });
    static EXIT_GUARD: Once = Once::new();
    EXIT_GUARD.call_once(process::guard_exit);
    let (program, (major, minor)) = (Arc::new(program?), nvrtc.version);
    report.log(format_args!(
        "NVRTC {major}.{minor} compiled {} for sm_{} in {:.1?}",
        source.name,
        device.capability,
        started.elapsed()
    ));
    if !source.includes_files() {
        cache.truncate(CACHED_PROGRAMS - 1);
        cache.push_front((source.clone(), device.capability, program.clone()));
    }
    Ok(program)
}
