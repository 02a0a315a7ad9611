//! The CPU's worker threads, one pool for each process.

use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

struct Pool {
    process: u32,
    threads: rayon::ThreadPool,
}

/// Not rayon's global pool, and not behind a lock: a forked child would inherit the first without
/// its threads and might inherit the second locked.
static POOL: AtomicPtr<Pool> = AtomicPtr::new(ptr::null_mut());

/// Runs `work` so that its parallel iterators use this process's pool.
pub fn run<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    let process = std::process::id();
    loop {
        let current = POOL.load(Ordering::Acquire);
        // SAFETY: a pool that was published is never freed.
        if let Some(pool) = unsafe { current.as_ref() }.filter(|pool| pool.process == process) {
            return pool.threads.install(work);
        }
        let threads = rayon::ThreadPoolBuilder::new()
            .thread_name(|index| format!("rscuda-cpu-{index}"))
            .build()
            .expect("the system refused to start worker threads");
        let fresh = Box::into_raw(Box::new(Pool { process, threads }));
        if POOL.compare_exchange(current, fresh, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: another thread published its pool first, so this box is still ours alone.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}
