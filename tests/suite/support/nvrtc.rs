//! Makes PTX and cubins, as a user would with nvcc.

use std::ffi::{CString, c_void};

use super::{driver, require};

fn library() -> Option<*mut c_void> {
    let toolkit = std::env::var("CUDA_HOME").unwrap_or("/usr/local/cuda".into());
    let names = ["13", "12", "11.2", "10.2"].into_iter().flat_map(|version| {
        [String::new(), format!("{toolkit}/lib64/")]
            .map(|folder| format!("{folder}libnvrtc.so.{version}"))
    });
    names.map(driver::open).find(|library| !library.is_null())
}

pub fn is_in(folder: &str) -> bool {
    let mut files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    files.any(|file| file.file_name().to_string_lossy().starts_with("libnvrtc"))
}

pub fn major_version() -> i32 {
    let (mut major, mut minor) = (0, 0);
    driver::call_in(
        library().unwrap(),
        "nvrtcVersion",
        &[driver::out(&mut major), driver::out(&mut minor)],
    );
    major
}

pub fn is_installed() -> bool {
    library().is_some()
}

pub fn require_nvrtc() {
    require(is_installed(), "NVRTC");
}

/// `kind` is `PTX` or `CUBIN`. `None` if this NVRTC cannot make it.
pub fn compile(source: &str, kind: &str) -> Option<Vec<u8>> {
    super::init();
    let attribute = |attribute: usize| {
        let mut value = 0_i32;
        driver::succeed("cuDeviceGetAttribute", &[driver::out(&mut value), attribute, 0]);
        value
    };
    let target = if kind == "PTX" { "compute" } else { "sm" };
    let texts =
        [source.into(), format!("--gpu-architecture={target}_{}{}", attribute(75), attribute(76))]
            .map(|text: String| CString::new(text).unwrap());
    let [source, mut option] = texts.each_ref().map(|text| text.as_ptr().expose_provenance());
    let call = |name: &str, arguments: &[usize]| {
        driver::call_in(library()?, name, arguments).filter(|status| *status as i32 == 0)
    };

    let (mut program, mut length) = (0_usize, 0_usize);
    call("nvrtcCreateProgram", &[driver::out(&mut program), source])?;
    call("nvrtcCompileProgram", &[program, 1, driver::out(&mut option)])?;
    call(&format!("nvrtcGet{kind}Size"), &[program, driver::out(&mut length)])?;
    let mut image = vec![0_u8; length];
    call(&format!("nvrtcGet{kind}"), &[program, image.as_mut_ptr().expose_provenance()])?;
    image.truncate(length - usize::from(kind == "PTX"));
    Some(image)
}

/// NVRTC 13 has dropped the Nano, and on a PC 10.2 lacks its built-in functions for any Jetson.
pub fn knows_this_gpu() -> bool {
    let oldest = if cfg!(target_arch = "aarch64") { 10 } else { 11 };
    is_installed() && (!super::driver::is_nano() || (oldest..13).contains(&major_version()))
}
