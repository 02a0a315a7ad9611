//! Host memory that the GPU can reach directly, and that stays the parent's own across a fork.
//!
//! Memory from `cuMemHostAlloc` would be shared with a forked child, whose writes would change the
//! parent's frames. So this is a private mapping, pinned afterwards.

use std::ptr::{self, NonNull};
use std::sync::Mutex;

use cust::sys;

use super::driver::call;
use super::{Context, process};

/// Zeroed and page-aligned.
pub struct HostBlock {
    start: NonNull<u8>,
    bytes: usize,
    pin_in: Option<Context>,
    pin: Mutex<Pin>,
}

/// The last attempt to pin a block.
#[derive(Clone, Copy, Default)]
struct Pin {
    /// What `fork_steps` was then, or `None` before the first.
    fork_steps: Option<u64>,
    has_worked: bool,
}

impl Pin {
    fn is_stale(self) -> bool {
        self.fork_steps != Some(process::fork_steps())
    }
}

// SAFETY: the block owns its mapping and never reads or writes it itself.
unsafe impl Send for HostBlock {}
// SAFETY: as above.
unsafe impl Sync for HostBlock {}

impl HostBlock {
    /// Pinned if there is a context to pin it in.
    pub fn new(bytes: usize, pin_in: Option<Context>) -> Option<Self> {
        let bytes = bytes.max(1);
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a fresh anonymous mapping touches nothing else.
        let start = unsafe { libc::mmap(ptr::null_mut(), bytes, access, kind, -1, 0) };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)?;
        Some(Self { start, bytes, pin_in, pin: Mutex::default() })
    }

    /// The memory, pinned to the pages that this process sees now.
    ///
    /// After a fork, older kernels and drivers let copy-on-write move the parent to new pages
    /// while the GPU keeps the old ones, which would give wrong results and no error. Pinning
    /// again on the first use after each fork rules that out.
    pub fn access(&self) -> *mut u8 {
        if let Some(context) = self.pin_in.as_ref().filter(|_| !process::is_forked()) {
            let mut pin = self.pin.lock().unwrap();
            if pin.is_stale() {
                // Read first, so that a fork in the middle makes the new pin stale.
                let fork_steps = Some(process::fork_steps());
                self.unpin(*pin);
                *pin = Pin { fork_steps, has_worked: self.try_to_pin(context) };
            }
        }
        self.start.as_ptr()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The memory, pinned or not.
    pub(super) fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// Whether [`Self::access`] would pin it now.
    pub(super) fn needs_pinning(&self) -> bool {
        self.pin.lock().unwrap().is_stale()
    }

    /// Pinning can be refused for want of lockable memory. Copies are then only slower.
    fn try_to_pin(&self, context: &Context) -> bool {
        let mut is_pinned = false;
        let _ = context.enter(|_| {
            let start = self.start.as_ptr().cast();
            // SAFETY: the range is our mapping, which `drop` unpins before it unmaps it.
            call(unsafe {
                sys::cuMemHostRegister_v2(start, self.bytes, sys::CU_MEMHOSTREGISTER_PORTABLE)
            })
            .inspect(|()| is_pinned = true)
        });
        is_pinned
    }

    fn unpin(&self, pin: Pin) {
        if let Some(context) = self.pin_in.as_ref().filter(|_| pin.has_worked) {
            // SAFETY: the range was registered by `try_to_pin`.
            context.release(|| unsafe { sys::cuMemHostUnregister(self.start.as_ptr().cast()) });
        }
    }
}

impl Drop for HostBlock {
    fn drop(&mut self) {
        let pin = self.pin.get_mut().map_or(Pin::default(), |pin| *pin);
        self.unpin(pin);
        // SAFETY: the mapping is ours, and nothing refers to it any more.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.bytes) };
    }
}
