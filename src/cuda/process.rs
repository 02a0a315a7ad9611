//! Which process may call the driver, and until when. Lock-free, because a forked child reads it.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use super::Error;

/// The process that initialised the driver, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);
static FORK_STEPS: AtomicU64 = AtomicU64::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
static CALLS_IN_PROGRESS: AtomicUsize = AtomicUsize::new(0);

/// Makes this process the driver's owner, unless it has one.
pub fn claim() {
    extern "C" fn count_step() {
        FORK_STEPS.fetch_add(1, SeqCst);
    }
    if OWNER.compare_exchange(0, std::process::id(), SeqCst, SeqCst).is_ok() {
        // SAFETY: the handler touches one atomic, and the plugin is never unloaded.
        unsafe { libc::pthread_atfork(Some(count_step), Some(count_step), None) };
    }
}

/// Whether this process was forked from one that had initialised the driver.
pub fn is_forked() -> bool {
    let owner = OWNER.load(SeqCst);
    owner != 0 && owner != std::process::id()
}

/// Changes just before each fork and again after it.
pub fn fork_steps() -> u64 {
    FORK_STEPS.load(SeqCst)
}

/// Keeps streaming threads out of the driver while `exit` tears it down. Exit handlers run last
/// first, so call this after the driver has registered its own.
pub fn guard_exit() {
    extern "C" fn wait_for_calls() {
        IS_EXITING.store(true, SeqCst);
        let deadline = Instant::now() + Duration::from_secs(5);
        while !is_forked() && CALLS_IN_PROGRESS.load(SeqCst) > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    // SAFETY: the handler cannot panic, and the plugin is never unloaded.
    unsafe { libc::atexit(wait_for_calls) };
}

/// Runs `call` unless the driver is out of bounds to this process.
pub fn while_permitted<R>(call: impl FnOnce() -> R) -> Result<R, Error> {
    if is_forked() {
        return Err(Error::Forked);
    }
    CALLS_IN_PROGRESS.fetch_add(1, SeqCst);
    let result = if IS_EXITING.load(SeqCst) { Err(Error::Exiting) } else { Ok(call()) };
    CALLS_IN_PROGRESS.fetch_sub(1, SeqCst);
    result
}
