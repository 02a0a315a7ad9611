//! The plugin's own kernels. Each is PTX of its own, which the driver compiles when it is first needed.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};
use std::time::Instant;
use std::{ptr, slice, thread};

use cust::sys::{self, CUjitInputType};

use super::context::Handle;
use super::driver::call;
use super::module::{find_function, load_module};
use super::{Current, Result, process};
use crate::kernels::KernelId;

/// NUL-terminated, and deflated.
static PTX: &[(KernelId, &[u8])] = include!(concat!(env!("OUT_DIR"), "/ptx.rs"));

/// A context's modules. Each has a lock of its own, which is held while it is compiled.
pub(super) type Modules = HashMap<KernelId, Arc<Mutex<Option<Handle<sys::CUmod_st>>>>>;

/// An old nvcc builds nothing for tensor cores.
pub(super) fn has(id: KernelId) -> bool {
    PTX.iter().any(|(own, _)| *own == id)
}

fn deflated_ptx(id: KernelId) -> &'static [u8] {
    PTX.iter().find(|(own, _)| *own == id).expect("plans use only what was built").1
}

/// Valid for as long as the context. Takes the context's lock, so callers keep the result.
pub(super) fn load(current: &Current, id: KernelId) -> Result<Handle<sys::CUfunc_st>> {
    let slot = current.modules().lock().unwrap().entry(id).or_default().clone();
    let mut slot = slot.lock().unwrap();
    let module = match &mut *slot {
        Some(module) => module,
        None => slot.insert(compile(current, id)?),
    };
    find_function(current, module, id.name)
}

/// Loads them side by side, the largest first.
pub(super) fn load_all(current: &Current, mut ids: Vec<KernelId>) -> Result<()> {
    let is_loaded = |slot: &Arc<Mutex<Option<_>>>| slot.try_lock().is_ok_and(|slot| slot.is_some());
    let modules = current.modules().lock().unwrap();
    ids.retain(|id| !modules.get(id).is_some_and(is_loaded));
    drop(modules);
    ids.sort_by_key(|id| (Reverse(deflated_ptx(*id).len()), id.name, id.length));
    ids.dedup();
    let helpers = match ids.len() {
        0 | 1 => 0,
        count => thread::available_parallelism().map_or(1, usize::from).min(count) - 1,
    };
    let (waiting, context) = (Mutex::new(ids.into_iter()), current.context());
    let work = |current: &Current| {
        std::iter::from_fn(|| waiting.lock().unwrap().next())
            .try_for_each(|id| load(current, id).map(drop))
    };
    thread::scope(|scope| {
        // This thread takes the share of any that cannot be started.
        let start = |_| thread::Builder::new().spawn_scoped(scope, || context.enter(work)).ok();
        let helpers: Vec<_> = (0..helpers).filter_map(start).collect();
        let results = helpers.into_iter().map(|helper| helper.join().expect("it does not panic"));
        results.fold(work(current), Result::and)
    })
}

/// By way of the driver's linker, which has the same cache as its loader. The loader would compile one kernel
/// at a time, under a lock that other streams in the context need.
fn compile(current: &Current, id: KernelId) -> Result<Handle<sys::CUmod_st>> {
    let mut ptx =
        miniz_oxide::inflate::decompress_to_vec(deflated_ptx(id)).expect("build.rs made it");
    let (started, mut linker) = (Instant::now(), ptr::null_mut());
    let (mut cubin, mut bytes) = (ptr::null_mut::<c_void>(), 0);
    // SAFETY: a context is current, there are no options, and the cubin is used before its linker ends.
    let module = unsafe {
        call(sys::cuLinkCreate_v2(0, ptr::null_mut(), ptr::null_mut(), &mut linker))?;
        let link = || {
            let (kind, text, name) =
                (CUjitInputType::CU_JIT_INPUT_PTX, ptx.as_mut_ptr().cast(), c"rscuda".as_ptr());
            call(sys::cuLinkAddData_v2(
                linker,
                kind,
                text,
                ptx.len(),
                name,
                0,
                ptr::null_mut(),
                ptr::null_mut(),
            ))?;
            call(sys::cuLinkComplete(linker, &mut cubin, &mut bytes))
        };
        let linked = process::COMPILERS.pass(link).flatten();
        let module =
            linked.and_then(|()| load_module(current, slice::from_raw_parts(cubin.cast(), bytes)));
        current.context().release(|| sys::cuLinkDestroy(linker));
        module?
    };
    let (KernelId { name, length, .. }, time) = (id, started.elapsed());
    gst::info!(crate::log::CAT, "The driver loaded {name} (variant {length}) in {time:.1?}");
    Ok(module)
}
