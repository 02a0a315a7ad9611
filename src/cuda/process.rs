//! Which process may call the driver, and until when. Lock-free, because a forked child reads it.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use super::Error;

/// The process that started the driver, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);
static FORK_STEPS: AtomicU64 = AtomicU64::new(0);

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

thread_local! {
    /// While this thread holds a [`KnownOwner`], the fork steps when that was made.
    static KNOWN_AT: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Whether this process was forked from one that had started the driver.
pub fn is_forked() -> bool {
    let owner = OWNER.load(SeqCst);
    owner != 0 && KNOWN_AT.get() != Some(fork_steps()) && owner != std::process::id()
}

/// Spares [`is_forked`] its system call while it lives. A thread reaches a child only by forking itself, which
/// counts as a fork step.
pub struct KnownOwner {
    earlier: Option<u64>,
    on_this_thread: PhantomData<*const ()>,
}

impl KnownOwner {
    pub fn check() -> Result<Self, Error> {
        let steps = fork_steps();
        match is_forked() {
            true => Err(Error::Forked),
            false => {
                Ok(Self { earlier: KNOWN_AT.replace(Some(steps)), on_this_thread: PhantomData })
            }
        }
    }
}

impl Drop for KnownOwner {
    fn drop(&mut self) {
        KNOWN_AT.set(self.earlier);
    }
}

/// Holds something of another library's whose clean-up calls the driver. A forked child leaks it.
#[derive(Clone, PartialEq)]
pub struct ParentOnly<T>(Option<T>);

impl<T> ParentOnly<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T> std::ops::Deref for ParentOnly<T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.0.as_ref().expect("only `drop` takes the value")
    }
}

impl<T> Drop for ParentOnly<T> {
    fn drop(&mut self) {
        if is_forked() {
            std::mem::forget(self.0.take());
        }
    }
}

/// Changes just before each fork and again after it.
pub fn fork_steps() -> u64 {
    FORK_STEPS.load(SeqCst)
}

/// Keeps streaming threads out of a library while `exit` tears it down.
pub struct Gate {
    is_closed: AtomicBool,
    inside: AtomicUsize,
}

pub static DRIVER: Gate = Gate::new();
/// NVRTC and the driver's PTX compiler.
pub static COMPILERS: Gate = Gate::new();

impl Gate {
    const fn new() -> Self {
        Self { is_closed: AtomicBool::new(false), inside: AtomicUsize::new(0) }
    }

    /// Runs `call` unless the process is forked or exiting.
    pub fn pass<R>(&self, call: impl FnOnce() -> R) -> Result<R, Error> {
        if is_forked() {
            return Err(Error::Forked);
        }
        self.inside.fetch_add(1, SeqCst);
        let result = if self.is_closed.load(SeqCst) { Err(Error::Exiting) } else { Ok(call()) };
        self.inside.fetch_sub(1, SeqCst);
        result
    }

    /// The wait has a limit, since a user's kernel may never end.
    fn close(&self) {
        self.is_closed.store(true, SeqCst);
        let deadline = Instant::now() + Duration::from_secs(5);
        while !is_forked() && self.inside.load(SeqCst) > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Closes the gates at exit. Exit handlers run last first, so call this after a library has
/// registered its own.
pub fn guard_exit() {
    extern "C" fn close_gates() {
        COMPILERS.close();
        DRIVER.close();
    }
    // SAFETY: the handler cannot panic, and the plugin is never unloaded.
    unsafe { libc::atexit(close_gates) };
}

/// A compiler registers exit handlers while it works, later than any of ours can be. But the main
/// thread's thread-locals are dropped before all handlers, and only when the process exits.
pub fn guard_compilers_if_main_thread() {
    struct CloseAtExit;
    impl Drop for CloseAtExit {
        fn drop(&mut self) {
            COMPILERS.close();
        }
    }
    thread_local!(static GUARD: CloseAtExit = const { CloseAtExit });
    // SAFETY: the call takes no arguments. glibc 2.27 has no wrapper for it.
    if unsafe { libc::syscall(libc::SYS_gettid) } == libc::c_long::from(std::process::id()) {
        let _ = GUARD.try_with(|_| ());
    }
}
