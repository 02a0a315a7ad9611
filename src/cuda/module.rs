//! Code in a context.

use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::Arc;

use cust::sys::{self, CUfunction_attribute};

use super::context::Handle;
use super::driver::call;
use super::{Context, Current, Error, Result, process};

/// A user's code.
pub struct Module {
    context: Context,
    pub(super) handle: Handle<sys::CUmod_st>,
}

impl Module {
    /// # Safety
    ///
    /// `image` must be a whole cubin, or PTX that ends in a NUL.
    pub unsafe fn load(current: &Current, image: &[u8]) -> Result<Self> {
        Ok(Self { handle: load_module(current, image)?, context: current.context().clone() })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: its functions hold it, and each buffer's launch was waited for.
        self.context.release(|| unsafe { sys::cuModuleUnload(self.handle.0) });
    }
}

/// A user's kernel.
pub struct Function {
    pub(super) handle: Handle<sys::CUfunc_st>,
    /// The largest block that it can have on this GPU.
    pub most_threads: usize,
    _module: Arc<Module>,
}

impl Function {
    pub fn find(current: &Current, module: &Arc<Module>, symbol: &str) -> Result<Self> {
        let handle = find_function(current, &module.handle, symbol)?;
        let (attribute, mut most_threads) =
            (CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0);
        // SAFETY: the function's context is current, and the pointer is to a local.
        call(unsafe { sys::cuFuncGetAttribute(&mut most_threads, attribute, handle.0) })?;
        Ok(Self { handle, most_threads: most_threads as usize, _module: module.clone() })
    }

    /// The dynamic shared memory that a block may have as things stand.
    pub fn spare_shared(&self, current: &Current) -> Result<u32> {
        allowed_shared(current, self.handle.0)
    }

    /// Returns whether a block can have that much dynamic shared memory on this GPU.
    pub fn allow_shared(&self, current: &Current, bytes: u32) -> Result<bool> {
        const INVALID_VALUE: u32 = 1;
        match allow_shared(current, self.handle.0, bytes) {
            Err(Error::Call { code: INVALID_VALUE, .. }) => Ok(false),
            raised => raised.map(|()| true),
        }
    }
}

const MOST_SHARED: CUfunction_attribute =
    CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;

fn allowed_shared(_: &Current, function: sys::CUfunction) -> Result<u32> {
    let mut allowed = 0;
    // SAFETY: the function's context is current, and the pointer is to a local.
    call(unsafe { sys::cuFuncGetAttribute(&mut allowed, MOST_SHARED, function) })?;
    Ok(allowed as u32)
}

/// `function` must be of the current context.
pub(super) fn allow_shared(current: &Current, function: sys::CUfunction, bytes: u32) -> Result<()> {
    if bytes <= allowed_shared(current, function)? {
        return Ok(());
    }
    // SAFETY: the function's context is current.
    call(unsafe { sys::cuFuncSetAttribute(function, MOST_SHARED, bytes as i32) })
}

/// `image` is a cubin, or PTX that ends in a NUL.
pub(super) fn load_module(_: &Current, image: &[u8]) -> Result<Handle<sys::CUmod_st>> {
    use sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    let (mut module, mut log) = (ptr::null_mut(), [0_u8; 4096]);
    let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
    let (image, keys, values) = (image.as_ptr().cast(), options.as_mut_ptr(), values.as_mut_ptr());
    // SAFETY: a context is current, the log has the stated room, and the driver has copied the
    // image when it returns.
    let load = || unsafe { sys::cuModuleLoadDataEx(&mut module, image, 2, keys, values) };
    call(process::COMPILERS.pass(load)?).map_err(|error| {
        match CStr::from_bytes_until_nul(&log) {
            Ok(log) if !log.is_empty() => {
                Error::Rejected(Box::new(error), log.to_string_lossy().into_owned())
            }
            _ => error,
        }
    })?;
    Ok(Handle(module))
}

pub(super) fn find_function(
    _: &Current,
    module: &Handle<sys::CUmod_st>,
    name: &str,
) -> Result<Handle<sys::CUfunc_st>> {
    let (mut function, name) = (ptr::null_mut(), CString::new(name).unwrap_or_default());
    // SAFETY: the module is loaded in the current context.
    call(unsafe { sys::cuModuleGetFunction(&mut function, module.0, name.as_ptr()) })?;
    Ok(Handle(function))
}
