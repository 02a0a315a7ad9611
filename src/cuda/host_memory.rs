//! Host memory that the GPU can reach directly, and that stays the parent's own across a fork.
//!
//! Memory from `cuMemHostAlloc` would be shared with a forked child, whose writes would change the
//! parent's frames. So this is a private mapping, pinned afterwards.

use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex};

use cust::sys;

use super::driver::call;
use super::{Address, Context, Current, OVERRUN_BYTES, process};

/// Zeroed and page-aligned, with room for an overrun after it.
pub struct HostBlock {
    start: NonNull<u8>,
    bytes: usize,
    pin_in: Option<Context>,
    pin: Mutex<Pin>,
    /// Each [`Loan`] holds a clone.
    loans: Arc<()>,
}

/// While it lasts, a block stays pinned as it is, and kernels can use it.
pub struct Loan {
    /// Added to an address in the block, with wrapping, it gives the device's.
    pub shift: Address,
    _count: Arc<()>,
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
        let mapped = bytes.checked_add(OVERRUN_BYTES)?;
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a fresh anonymous mapping touches nothing else.
        let start = unsafe { libc::mmap(ptr::null_mut(), mapped, access, kind, -1, 0) };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)?;
        Some(Self { start, bytes, pin_in, pin: Mutex::default(), loans: Arc::default() })
    }

    /// The memory, pinned to the pages that this process sees now.
    ///
    /// After a fork, older kernels and drivers let copy-on-write move the parent to new pages
    /// while the GPU keeps the old ones, which would give wrong results and no error. Pinning
    /// again on the first use after each fork rules that out. It is put off during a loan, since no
    /// CPU writes to the block then.
    pub fn access(&self) -> *mut u8 {
        if let Some(context) = self.pin_in.as_ref().filter(|_| !process::is_forked()) {
            let mut pin = self.pin.lock().unwrap();
            if pin.is_stale() && Arc::strong_count(&self.loans) == 1 {
                // Read first, so that a fork in the middle makes the new pin stale.
                let fork_steps = Some(process::fork_steps());
                self.unpin(*pin);
                *pin = Pin { fork_steps, has_worked: self.try_to_pin(context) };
            }
        }
        self.start.as_ptr()
    }

    /// For a block that has just been accessed. `None` if it is not pinned.
    pub fn lend(&self, _: &Current) -> Option<Loan> {
        let (_pin, mut address) = (Some(self.pin.lock().unwrap()).filter(|pin| pin.has_worked)?, 0);
        // SAFETY: a context is current, the block is pinned, and the pointer is to a local.
        call(unsafe { sys::cuMemHostGetDevicePointer_v2(&mut address, self.start().cast(), 0) })
            .ok()?;
        Some(Loan {
            shift: address.wrapping_sub(self.start() as Address),
            _count: self.loans.clone(),
        })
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
            let flags = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
            // SAFETY: the range is our mapping, which `drop` unpins before it unmaps it.
            call(unsafe { sys::cuMemHostRegister_v2(start, self.bytes + OVERRUN_BYTES, flags) })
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
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.bytes + OVERRUN_BYTES) };
    }
}
