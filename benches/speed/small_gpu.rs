//! A context that has only a few of the GPU's multiprocessors: one of CUDA 12.4's green contexts.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use gstrscuda::cuda::Context;
use gstrscuda::elements::fftfilter::filter::plan::Hardware;

/// As many as an Orin Nano has.
pub const MULTIPROCESSORS: usize = 8;

static HANDLE: AtomicUsize = AtomicUsize::new(0);

/// `None` if the driver or the GPU cannot make one.
pub fn context() -> Option<Context> {
    const OF_MULTIPROCESSORS: usize = 1;
    const WITH_DEFAULT_STREAM: usize = 1;
    // SAFETY: the plugin has loaded it already.
    let driver = unsafe { libloading::Library::new("libcuda.so.1") }.ok()?;
    // Room for a `CUdevResource` each.
    let (mut all, mut part) = ([0_u64; 64], [0_u64; 64]);
    let (mut parts, mut description, mut green, mut handle) = (1_usize, 0, 0, 0);
    let out = |place: &mut usize| ptr::from_mut(place).expose_provenance();
    let [all, part] = [&mut all, &mut part].map(|room| room.as_mut_ptr().expose_provenance());
    let call = |name: &str, [a, b, c, d, e, f]: [usize; 6]| {
        type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> c_int;
        // SAFETY: each takes at most six integers or pointers, which go in registers.
        unsafe { (driver.get::<Function>(name).ok()?(a, b, c, d, e, f) == 0).then_some(()) }
    };
    call("cuDeviceGetDevResource", [0, all, OF_MULTIPROCESSORS, 0, 0, 0])?;
    call("cuDevSmResourceSplitByCount", [part, out(&mut parts), all, 0, 0, MULTIPROCESSORS])?;
    call("cuDevResourceGenerateDesc", [out(&mut description), part, 1, 0, 0, 0])?;
    call("cuGreenCtxCreate", [out(&mut green), description, 0, WITH_DEFAULT_STREAM, 0, 0])?;
    call("cuCtxFromGreenCtx", [out(&mut handle), green, 0, 0, 0, 0])?;
    HANDLE.store(handle, Ordering::Relaxed);
    // SAFETY: it is on device 0, and is never destroyed.
    unsafe { Context::foreign(ptr::with_exposed_provenance_mut(handle), 0, driver) }.ok()
}

pub fn is_small(context: &Context) -> bool {
    context.raw().addr() == HANDLE.load(Ordering::Relaxed)
}

/// What the planner would know of a GPU of this context's size.
pub fn hardware(context: &Context) -> Hardware {
    let whole = Hardware::from(context.device());
    Hardware {
        multiprocessors: if is_small(context) { MULTIPROCESSORS } else { whole.multiprocessors },
        ..whole
    }
}
