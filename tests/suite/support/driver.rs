//! Chooses the driver, and talks to it behind the plugin's back.

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::{beside_tests, require};

pub const VARIABLE: &str = "RSCUDA_TEST_DRIVER";

pub fn stand_in_directory() -> PathBuf {
    let packed = beside_tests("stand-in");
    if packed.exists() { packed } else { stand_in_driver::DIRECTORY.into() }
}

pub fn open(library: impl AsRef<Path>) -> *mut c_void {
    let name = CString::new(library.as_ref().to_str().unwrap()).unwrap();
    // SAFETY: the name is a C string.
    unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW) }
}

/// `gpu`, `stand-in`, or `none` for a test that opens a driver of its own.
pub fn choose() -> &'static str {
    static CHOICE: OnceLock<String> = OnceLock::new();
    CHOICE.get_or_init(|| {
        // Asking the driver would initialise it, which the fork tests must control.
        let has_gpu = ["/dev/nvidiactl", "/dev/nvhost-ctrl-gpu", "/dev/nvgpu", "/dev/dxg"]
            .iter()
            .any(|node| Path::new(node).exists());
        let choice =
            std::env::var(VARIABLE).unwrap_or(if has_gpu { "gpu" } else { "stand-in" }.into());
        match choice.as_str() {
            // Once it is loaded, the plugin's search for its soname finds it.
            "stand-in" => {
                for library in ["libcuda.so.1", "libcufft.so.12"] {
                    assert!(!open(stand_in_directory().join(library)).is_null());
                }
                let board = std::env::var("STAND_IN_BOARD").map(|board| format!(" as a {board}"));
                eprintln!(
                    "DRIVER: the stand-in{}; this is not a GPU run",
                    board.unwrap_or_default()
                );
            }
            "gpu" if !super::process::is_own_process() => {
                eprintln!("DRIVER: {}", describe_gpu())
            }
            "gpu" | "none" => {}
            other => panic!("{VARIABLE}={other} is neither gpu nor stand-in"),
        }
        choice
    })
}

pub fn is_gpu() -> bool {
    choose() == "gpu"
}

pub fn is_board(name: &str) -> bool {
    std::env::var("STAND_IN_BOARD").is_ok_and(|board| board == name)
}

pub fn is_nano() -> bool {
    is_board("nano")
}

/// Whether there is a GPU, and room for work that would overwhelm a small board.
pub fn is_large_machine() -> bool {
    // SAFETY: these take a constant and return a number.
    let memory = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
    is_gpu() && memory >= 15 << 30 && !Path::new("/etc/nv_tegra_release").exists()
}

pub const LARGE_MACHINE: &str = "a real GPU in a machine with 16 GB";

pub fn require_large_machine() {
    require(is_large_machine(), LARGE_MACHINE);
}

pub fn require_gpu() {
    require(is_gpu(), "a real GPU");
}

/// Calls a function whose arguments are all integers or pointers, if the library has it.
pub fn call_in(library: *mut c_void, name: &str, arguments: &[usize]) -> Option<c_long> {
    type Function = extern "C" fn(usize, usize, usize, usize, usize, usize) -> c_long;
    assert!(!library.is_null(), "the library with {name} is missing");
    let name = CString::new(name).unwrap();
    let [a, b, c, d, e, f] =
        std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0));
    // SAFETY: both supported ABIs pass these in registers, where spare ones are ignored.
    let function: Option<Function> =
        unsafe { std::mem::transmute(libc::dlsym(library, name.as_ptr())) };
    Some(function?(a, b, c, d, e, f))
}

pub fn call(name: &str, arguments: &[usize]) -> c_long {
    call_in(open("libcuda.so.1"), name, arguments)
        .unwrap_or_else(|| panic!("the driver has no {name}"))
}

#[track_caller]
pub fn succeed(name: &str, arguments: &[usize]) {
    assert_eq!(call(name, arguments) as c_int, 0, "{name} failed");
}

pub fn out<T>(value: &mut T) -> usize {
    std::ptr::from_mut(value).expose_provenance()
}

fn describe_gpu() -> String {
    let (mut version, mut name) = (0 as c_int, [0 as c_char; 128]);
    succeed("cuInit", &[0]);
    succeed("cuDriverGetVersion", &[out(&mut version)]);
    succeed("cuDeviceGetName", &[out(&mut name), 128, 0]);
    // SAFETY: the driver wrote a C string.
    let name = unsafe { CStr::from_ptr(name.as_ptr()) }.to_string_lossy();
    format!("NVIDIA's, for CUDA {}.{}, on {name}", version / 1000, version % 1000 / 10)
}

pub fn current_context() -> usize {
    let mut context = 0_usize;
    succeed("cuCtxGetCurrent", &[out(&mut context)]);
    context
}

/// One of the stand-in's counters.
pub fn count(counter: &str) -> c_long {
    call("stand_in_count", &[CString::new(counter).unwrap().as_ptr().expose_provenance()])
}

pub fn assert_nothing_is_allocated() {
    for counter in [
        "live device bytes",
        "live streams",
        "live events",
        "live pins",
        "live modules",
        "live plans",
        "live textures",
        "pushed contexts",
    ] {
        assert_eq!(count(counter), 0, "{counter}");
    }
}

pub fn path_of_nvidias() -> PathBuf {
    // SAFETY: `dladdr` names the file that the function lies in.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        assert_ne!(
            libc::dladdr(libc::dlsym(open("libcuda.so.1"), c"cuInit".as_ptr()), &mut info),
            0
        );
        std::fs::canonicalize(CStr::from_ptr(info.dli_fname).to_str().unwrap()).unwrap()
    }
}
