//! CUDA contexts, and the guard that proves one is current.

use std::any::Any;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};
use std::{mem, ptr};

use cust::sys;

use super::built_in::Modules;
use super::device::DeviceInfo;
use super::driver::call;
use super::{Error, Result, process};

/// An opaque pointer of the driver's.
#[derive(Debug, PartialEq)]
pub(super) struct Handle<T>(pub *mut T);

// SAFETY: only the driver follows the pointer, and its API is thread-safe.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

struct Inner {
    handle: Handle<sys::CUctx_st>,
    device: &'static DeviceInfo,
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

static RETAINED: Mutex<BTreeMap<u32, Context>> = Mutex::new(BTreeMap::new());

impl Context {
    /// A device's primary context. It is retained once and kept for the life of the process.
    pub fn primary(device_id: u32) -> Result<Self> {
        // This turns a forked child away before it can meet the lock.
        let device = DeviceInfo::get(device_id)?;
        let mut retained = RETAINED.lock().unwrap();
        if let Some(context) = retained.get(&device_id) {
            return Ok(context.clone());
        }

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
        let device = DeviceInfo::get(device_id)?;
        let primary = RETAINED.lock().unwrap().get(&device_id).cloned();
        let same = primary.filter(|primary| primary.raw() == handle);
        Ok(same.unwrap_or_else(|| Self::new(handle, device, Some(Box::new(owner)))))
    }

    fn new(
        handle: sys::CUcontext,
        device: &'static DeviceInfo,
        owner: Option<Box<dyn Any + Send + Sync>>,
    ) -> Self {
        Self(Arc::new(Inner { handle: Handle(handle), device, modules: Mutex::default(), owner }))
    }

    pub fn raw(&self) -> sys::CUcontext {
        self.0.handle.0
    }

    pub fn device(&self) -> &'static DeviceInfo {
        self.0.device
    }

    /// Makes the context current until the result is popped, or dropped after an error or a panic.
    /// The driver keeps a stack, so a later push must be popped first.
    pub fn push(&self) -> Result<Current<'_>> {
        let owner = process::KnownOwner::check()?;
        Ok(Current { context: self, pushed: Pushed::new(&self.0.handle)?, _owner: owner })
    }

    /// Runs `work` between a push and a pop.
    pub fn enter<R>(&self, work: impl FnOnce(&Current) -> Result<R>) -> Result<R> {
        let current = self.push()?;
        let result = work(&current)?;
        current.pop().map(|()| result)
    }

    /// For `Drop`: makes a call that frees something, with the context pushed.
    pub(crate) fn release(&self, free: impl FnOnce() -> sys::CUresult) {
        release(&self.0.handle, free);
    }

    /// The same for another library's clean-up, which reports nothing.
    pub(crate) fn release_with(&self, free: impl FnOnce()) {
        self.release(|| {
            free();
            sys::CUresult::CUDA_SUCCESS
        });
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if process::is_forked() {
            // Its own clean-up would call the driver.
            return mem::forget(self.owner.take());
        }
        let slots = self.modules.get_mut().into_iter().flat_map(|modules| modules.values());
        for module in slots.filter_map(|slot| slot.lock().ok()?.take()) {
            // SAFETY: every stream and kernel of the context holds it, so none is left.
            release(&self.handle, || unsafe { sys::cuModuleUnload(module.0) });
        }
    }
}

/// Proof that a context is current on this thread.
pub struct Current<'a> {
    context: &'a Context,
    pushed: Pushed,
    /// It also keeps this from leaving its thread.
    _owner: process::KnownOwner,
}

impl Current<'_> {
    pub fn pop(self) -> Result<()> {
        self.pushed.pop()
    }

    pub fn context(&self) -> &Context {
        self.context
    }

    pub(super) fn modules(&self) -> &Mutex<Modules> {
        &self.context.0.modules
    }
}

/// While it lives, a context is current and the thread's capture mode is relaxed.
///
/// When a neighbour such as PyTorch records a CUDA graph, an allocation or a wait on any other
/// thread in the default mode fails, and spoils the recording too.
struct Pushed {
    earlier_mode: sys::CUstreamCaptureMode,
}

impl Pushed {
    fn new(context: &Handle<sys::CUctx_st>) -> Result<Self> {
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the handle's holder keeps the context alive, and the pointer is to a local.
        unsafe {
            call(sys::cuCtxPushCurrent_v2(context.0))?;
            call(sys::cuThreadExchangeStreamCaptureMode(&mut mode)).inspect_err(|_| {
                sys::cuCtxPopCurrent_v2(&mut ptr::null_mut());
            })?;
        }
        Ok(Self { earlier_mode: mode })
    }

    fn pop(self) -> Result<()> {
        ManuallyDrop::new(self).pop_now()
    }

    fn pop_now(&mut self) -> Result<()> {
        // SAFETY: pushes and pops nest, so this undoes what `new` did.
        unsafe {
            let restored = call(sys::cuThreadExchangeStreamCaptureMode(&mut self.earlier_mode));
            restored.and(call(sys::cuCtxPopCurrent_v2(&mut ptr::null_mut())))
        }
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
