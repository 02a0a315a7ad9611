//! Opens libcuda at run time and stands between it and `cust`.
//!
//! `cust` links against the `cu*` functions defined here. Each forwards to the driver unless the
//! process is forked or exiting. `CUresult` is a Rust enum that a newer driver's code would make
//! invalid, so a forwarder returns only success or "unknown" and leaves the details for [`call`].
//!
//! Every function here exists in CUDA 10.2.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use cust::sys::{
    CUDA_MEMCPY2D, CUDA_RESOURCE_DESC, CUDA_RESOURCE_VIEW_DESC, CUDA_TEXTURE_DESC, CUcontext,
    CUdevice, CUdevice_attribute, CUdeviceptr, CUevent, CUfunction, CUfunction_attribute,
    CUjit_option, CUjitInputType, CUlinkState, CUmodule, CUresult, CUstream, CUstreamCaptureMode,
    CUtexObject,
};

use super::{Error, Result, process};
use crate::library::Library;

pub type Address = CUdeviceptr;

struct Symbol {
    name: &'static str,
    address: AtomicPtr<c_void>,
}

impl Symbol {
    const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicPtr::new(ptr::null_mut()) }
    }

    fn forward(&self, invoke: impl FnOnce(*mut c_void) -> u32) -> CUresult {
        let address = self.address.load(Ordering::Acquire);
        let outcome = process::DRIVER.pass(|| {
            if address.is_null() {
                return Err(Error::MissingSymbol(self.name));
            }
            match invoke(address) {
                0 => Ok(()),
                code => Err(Error::Call { function: self.name, code, name: name_of(code) }),
            }
        });
        let Err(error) = outcome.flatten() else { return CUresult::CUDA_SUCCESS };
        // Thread-locals may be gone already when a resource is dropped during exit.
        let _ = FAILURE.try_with(|failure| failure.set(Some(error)));
        CUresult::CUDA_ERROR_UNKNOWN
    }
}

thread_local! {
    static FAILURE: Cell<Option<Error>> = const { Cell::new(None) };
}

static GET_ERROR_NAME: Symbol = Symbol::new("cuGetErrorName");

fn name_of(code: u32) -> String {
    type GetErrorName = unsafe extern "C" fn(u32, *mut *const c_char) -> u32;
    let mut name = ptr::null();
    // SAFETY: `open` found this symbol before any other, and it has this signature. On success
    // it leaves a pointer to a static string.
    unsafe {
        let get_name = std::mem::transmute::<*mut c_void, GetErrorName>(
            GET_ERROR_NAME.address.load(Ordering::Acquire),
        );
        if get_name(code, &mut name) != 0 || name.is_null() {
            return "an unnamed error".into();
        }
        CStr::from_ptr(name).to_string_lossy().into_owned()
    }
}

macro_rules! forwarders {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        $(
            #[allow(non_snake_case)]
            mod $name {
                pub(super) static SYMBOL: super::Symbol = super::Symbol::new(stringify!($name));
            }

            // Exported, it would capture the calls of other CUDA users in the process.
            std::arch::global_asm!(concat!(".hidden ", stringify!($name)));

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) -> CUresult {
                // Checks the signature against cust's declaration.
                const _: unsafe extern "C" fn($($type),*) -> CUresult = cust::sys::$name;
                type Function = unsafe extern "C" fn($($type),*) -> u32;
                // SAFETY: the address is the driver's function of this name and signature, and
                // our caller answers for the arguments.
                $name::SYMBOL.forward(|address| unsafe {
                    std::mem::transmute::<*mut c_void, Function>(address)($($argument),*)
                })
            }
        )*
        static SYMBOLS: &[&Symbol] = &[&GET_ERROR_NAME, $(&$name::SYMBOL),*];
    };
}

forwarders! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, length: c_int, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuThreadExchangeStreamCaptureMode(mode: *mut CUstreamCaptureMode);
    cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void,
        option_count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void
    );
    cuLinkCreate_v2(option_count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void, linker: *mut CUlinkState);
    cuLinkAddData_v2(
        linker: CUlinkState, kind: CUjitInputType, data: *mut c_void, bytes: usize, name: *const c_char,
        option_count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void
    );
    cuLinkComplete(linker: CUlinkState, cubin: *mut *mut c_void, bytes: *mut usize);
    cuLinkDestroy(linker: CUlinkState);
    cuModuleUnload(module: CUmodule);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction);
    cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
    cuModuleGetGlobal_v2(address: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule, name: *const c_char);
    cuTexObjectCreate(
        texture: *mut CUtexObject, resource: *const CUDA_RESOURCE_DESC,
        sampling: *const CUDA_TEXTURE_DESC, view: *const CUDA_RESOURCE_VIEW_DESC
    );
    cuTexObjectDestroy(texture: CUtexObject);
    cuLaunchKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
        stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void
    );
    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemHostRegister_v2(memory: *mut c_void, bytes: usize, flags: c_uint);
    cuMemHostGetDevicePointer_v2(address: *mut CUdeviceptr, memory: *mut c_void, flags: c_uint);
    cuMemHostUnregister(memory: *mut c_void);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpy2DAsync_v2(copy: *const CUDA_MEMCPY2D, stream: CUstream);
    cuMemsetD8Async(address: CUdeviceptr, value: u8, bytes: usize, stream: CUstream);
    cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
}

/// For EGL images, which `cust` has no declarations for and some drivers lack.
static REGISTER_IMAGE: Symbol = Symbol::new("cuGraphicsEGLRegisterImage");
static GET_FRAME: Symbol = Symbol::new("cuGraphicsResourceGetMappedEglFrame");
static UNREGISTER: Symbol = Symbol::new("cuGraphicsUnregisterResource");

macro_rules! egl_forwarders {
    ($($symbol:ident: $name:ident($($argument:ident: $type:ty),*);)*) => {$(
        /// # Safety
        ///
        /// As for the driver's function.
        pub unsafe fn $name($($argument: $type),*) -> CUresult {
            // SAFETY: these are the signatures in cudaEGL.h, and our caller answers for the arguments.
            $symbol.forward(|address| unsafe {
                std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($type),*) -> u32>(address)($($argument),*)
            })
        }
    )*};
}

egl_forwarders! {
    REGISTER_IMAGE: register_image(resource: *mut *mut c_void, image: *mut c_void, flags: c_uint);
    GET_FRAME: get_frame(frame: *mut c_void, resource: *mut c_void, index: c_uint, level: c_uint);
    UNREGISTER: unregister(resource: *mut c_void);
}

/// Opens the driver and ties it to this process. Threads may race here: they store the same values.
pub fn open() -> Result<()> {
    static IS_OPEN: AtomicBool = AtomicBool::new(false);
    if process::is_forked() {
        return Err(Error::Forked);
    }
    if IS_OPEN.load(Ordering::Acquire) {
        return Ok(());
    }
    let library = Library::open("libcuda.so.1").map_err(Error::NoDriver)?;
    for symbol in SYMBOLS {
        // SAFETY: it is kept as a bare address, which only its forwarder calls.
        let address = unsafe { library.function(symbol.name) };
        symbol.address.store(address.ok_or(Error::MissingSymbol(symbol.name))?, Ordering::Release);
    }
    for symbol in [&REGISTER_IMAGE, &GET_FRAME, &UNREGISTER] {
        // SAFETY: as above.
        let address = unsafe { library.function(symbol.name) };
        symbol.address.store(address.unwrap_or(ptr::null_mut()), Ordering::Release);
    }
    process::claim();
    IS_OPEN.store(true, Ordering::Release);
    Ok(())
}

fn last_failure() -> Error {
    FAILURE.try_with(Cell::take).ok().flatten().unwrap_or(Error::Exiting)
}

/// Checks the result of a function of `cust::sys`.
pub fn call(result: CUresult) -> Result<()> {
    if result == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(last_failure()) }
}

/// Checks the result of one of `cust`'s safe functions.
pub fn checked<T>(result: cust::error::CudaResult<T>) -> Result<T> {
    result.map_err(|_| last_failure())
}
