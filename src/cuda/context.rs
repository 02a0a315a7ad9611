//! CUDA contexts, and the guard that proves one is current.

use std::any::Any;
use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};
use std::{mem, ptr};

use cust::sys;

use super::device::DeviceInfo;
use super::driver::{self, call, checked};
use super::{Error, Result, process};

/// An opaque pointer of the driver's.
#[derive(Debug, PartialEq)]
pub(super) struct Handle<T>(pub *mut T);

// SAFETY: only the driver follows the pointer, and its API is thread-safe.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

/// Built-in modules, by source and length.
pub(super) type Modules = HashMap<(&'static str, usize), Handle<sys::CUmod_st>>;

struct Inner {
    handle: Handle<sys::CUctx_st>,
    device: DeviceInfo,
    modules: Mutex<Modules>,
    /// Keeps another library's context alive.
    owner: Option<Box<dyn Any + Send + Sync>>,
}

/// A context that is not necessarily current anywhere.
///
/// `cust`'s own would stay current after creation and be released by a call that CUDA 10.2 lacks.
#[derive(Clone)]
pub struct Context(Arc<Inner>);

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.raw() == other.raw()
    }
}

impl Context {
    /// A device's primary context. It is retained once and kept for the life of the process.
    pub fn primary(device_id: u32) -> Result<Self> {
        static RETAINED: Mutex<BTreeMap<u32, Context>> = Mutex::new(BTreeMap::new());
        // This turns a forked child away before it can meet the lock.
        driver::open()?;
        process::guard_compilers_if_main_thread();
        let mut retained = RETAINED.lock().unwrap();
        if let Some(context) = retained.get(&device_id) {
            return Ok(context.clone());
        }

        checked(cust::init(cust::CudaFlags::empty()))?;
        let device = DeviceInfo::query(device_id)?;
        let mut handle = ptr::null_mut();
        // SAFETY: the pointer is to a local. Retaining does not make the context current.
        call(unsafe { sys::cuDevicePrimaryCtxRetain(&mut handle, device.handle) })?;
        process::guard_exit();
        let context = Self::new(handle, device, None);
        retained.insert(device_id, context.clone());
        Ok(context)
    }

    /// Another library's context, or the primary one if that is what `handle` is.
    ///
    /// # Safety
    ///
    /// `handle` must be a context on that device which lives as long as `owner`.
    pub unsafe fn foreign(
        handle: sys::CUcontext,
        device_id: u32,
        owner: impl Any + Send + Sync,
    ) -> Result<Self> {
        let primary = Self::primary(device_id)?;
        if primary.raw() == handle {
            return Ok(primary);
        }
        Ok(Self::new(handle, primary.device().clone(), Some(Box::new(owner))))
    }

    fn new(
        handle: sys::CUcontext,
        device: DeviceInfo,
        owner: Option<Box<dyn Any + Send + Sync>>,
    ) -> Self {
        Self(Arc::new(Inner { handle: Handle(handle), device, modules: Mutex::default(), owner }))
    }

    pub fn raw(&self) -> sys::CUcontext {
        self.0.handle.0
    }

    pub fn device(&self) -> &DeviceInfo {
        &self.0.device
    }

    /// Pushes the context, runs `work`, and pops it, after an error or a panic too.
    pub fn enter<R, E: From<Error>>(
        &self,
        work: impl FnOnce(&Current) -> std::result::Result<R, E>,
    ) -> std::result::Result<R, E> {
        let pushed = Pushed::new(&self.0.handle)?;
        let result = work(&Current { context: self, on_this_thread: PhantomData })?;
        pushed.pop()?;
        Ok(result)
    }

    /// For `Drop`: makes a call that frees something, with the context pushed.
    pub(super) fn release(&self, free: impl FnOnce() -> sys::CUresult) {
        release(&self.0.handle, free);
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if process::is_forked() {
            // Its own clean-up would call the driver.
            return mem::forget(self.owner.take());
        }
        for module in self.modules.get_mut().into_iter().flat_map(|modules| modules.values()) {
            // SAFETY: every stream and kernel of the context holds it, so none is left.
            release(&self.handle, || unsafe { sys::cuModuleUnload(module.0) });
        }
    }
}

/// Proof that a context is current on this thread.
pub struct Current<'a> {
    context: &'a Context,
    on_this_thread: PhantomData<*const ()>,
}

impl Current<'_> {
    pub fn context(&self) -> &Context {
        self.context
    }

    pub(super) fn modules(&self) -> &Mutex<Modules> {
        &self.context.0.modules
    }
}

struct Pushed;

impl Pushed {
    fn new(context: &Handle<sys::CUctx_st>) -> Result<Self> {
        // SAFETY: the handle's holder keeps the context alive.
        call(unsafe { sys::cuCtxPushCurrent_v2(context.0) }).map(|()| Self)
    }

    fn pop(self) -> Result<()> {
        ManuallyDrop::new(self).pop_now()
    }

    fn pop_now(&mut self) -> Result<()> {
        // SAFETY: pushes and pops nest, so this takes off what `new` put on.
        call(unsafe { sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()) })
    }
}

impl Drop for Pushed {
    fn drop(&mut self) {
        // An error or a panic is on its way up already.
        let _ = self.pop_now();
    }
}

thread_local! {
    static CLEANUP_ERROR: Cell<Option<Error>> = const { Cell::new(None) };
}

fn release(context: &Handle<sys::CUctx_st>, free: impl FnOnce() -> sys::CUresult) {
    let keep = |error: Error| {
        if !matches!(error, Error::Forked | Error::Exiting) {
            let _ = CLEANUP_ERROR.try_with(|kept| kept.set(Some(error)));
        }
    };
    // Giving up at the first failure would leak the resource for good.
    let pushed = Pushed::new(context).or_else(|error| {
        keep(error);
        Pushed::new(context)
    });
    if let Err(error) = pushed.and_then(|pushed| call(free()).and(pushed.pop())) {
        keep(error);
    }
}

/// The last failure to free something on this thread, which `Drop` had no way to return.
pub fn take_cleanup_error() -> Option<Error> {
    // A host may stop an element from an exit handler, when thread-locals are gone.
    CLEANUP_ERROR.try_with(Cell::take).ok().flatten()
}
