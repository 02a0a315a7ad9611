//! The embedded PTX, loaded into a context when it is first needed.

use std::collections::hash_map::Entry;
use std::ffi::CStr;
use std::ptr;

use cust::sys;

use super::context::Handle;
use super::driver::call;
use super::{Current, Error, Result, process};

/// Source, length and NUL-terminated PTX.
static PTX: &[(&str, usize, &str)] = include!(concat!(env!("OUT_DIR"), "/ptx.rs"));

/// A built-in kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// A file in kernels/.
    pub source: &'static str,
    pub length: usize,
    pub name: &'static CStr,
}

impl Kernel {
    pub const fn new(source: &'static str, name: &'static CStr) -> Self {
        Self { source, length: crate::kernel_modules::NO_LENGTH, name }
    }

    pub const fn of_length(self, length: usize) -> Self {
        Self { length, ..self }
    }

    /// Valid for as long as the context. Takes the context's lock, so callers keep the result.
    pub(super) fn load(&self, current: &Current) -> Result<Handle<sys::CUfunc_st>> {
        let mut modules = current.modules().lock().unwrap();
        let module = match modules.entry((self.source, self.length)) {
            Entry::Occupied(loaded) => loaded.into_mut(),
            Entry::Vacant(place) => {
                let embedded =
                    PTX.iter().find(|(source, length, _)| (*source, *length) == *place.key());
                let (.., ptx) = embedded.expect("plans use only the modules of kernels/modules.rs");
                place.insert(load_module(current, ptx.as_bytes())?)
            }
        };
        find_function(current, module, self.name)
    }
}

/// `image` is a cubin, or PTX that ends in a NUL.
pub(super) fn load_module(_: &Current, image: &[u8]) -> Result<Handle<sys::CUmod_st>> {
    use sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    let (mut module, mut log) = (ptr::null_mut(), [0_u8; 4096]);
    let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
    // SAFETY: a context is current, the log has the stated room, and the driver has copied the
    // image when it returns.
    let load = || unsafe {
        sys::cuModuleLoadDataEx(
            &mut module,
            image.as_ptr().cast(),
            2,
            options.as_mut_ptr(),
            values.as_mut_ptr(),
        )
    };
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
    name: &CStr,
) -> Result<Handle<sys::CUfunc_st>> {
    let mut function = ptr::null_mut();
    // SAFETY: the module is loaded in the current context.
    call(unsafe { sys::cuModuleGetFunction(&mut function, module.0, name.as_ptr()) })?;
    Ok(Handle(function))
}
