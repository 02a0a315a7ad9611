//! The bytes of a buffer in our system memory, which handover.rs may leave on the device.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};

use crate::cuda::{self, HostBlock, Resident};
use crate::log::CAT;

/// A download on demand cannot overlap with the work. So each adds this many frames to a debt, and while
/// that is more than one download's, outputs go to the host at once.
pub const DEBT_FOR_DOWNLOAD: u32 = 32;
const MOST_DEBT: u32 = 3 * DEBT_FOR_DOWNLOAD;

/// What one allocator's blocks have in common.
#[derive(Default)]
pub struct Account {
    pub debt: AtomicU32,
    /// Each block that has device memory holds a clone, so this counts them.
    pub residents: Arc<()>,
}

/// A forked child reads the flag alone, since it may find the lock taken.
pub struct Block {
    pub host: HostBlock,
    pub account: Arc<Account>,
    /// It stays until the block is written again, since an element may still be reading it.
    pub resident: Mutex<Option<(Resident, Arc<()>)>>,
    pub is_on_device: AtomicBool,
}

impl Block {
    pub fn new(host: HostBlock, account: Arc<Account>) -> Self {
        Self { host, account, resident: Mutex::default(), is_on_device: false.into() }
    }

    /// For a block whose contents nobody wants any more.
    pub fn discard(&self) {
        self.is_on_device.store(false, Release);
    }

    /// The bytes on the host, or null if they cannot be had. Any map may be written through, as many a
    /// pad probe does with one for reading.
    pub fn map(&self) -> *mut u8 {
        if self.is_on_device.load(Acquire)
            && let Err(error) = self.download()
        {
            gst::error!(CAT, "A frame that was left on the GPU cannot be read. {error}");
            return std::ptr::null_mut();
        }
        self.host.access()
    }

    fn download(&self) -> cuda::Result<()> {
        if cuda::is_forked() {
            return Err(cuda::Error::Forked);
        }
        let resident = self.resident.lock().unwrap();
        // Another reader may have been first.
        if let Some((resident, _)) = resident.as_ref().filter(|_| self.is_on_device.load(Acquire)) {
            // SAFETY: while the frame is on the device, every map of the block waits for this lock.
            unsafe { resident.download(&self.host) }?;
            self.is_on_device.store(false, Release);
            let add = |debt: u32| Some(MOST_DEBT.min(debt + DEBT_FOR_DOWNLOAD));
            let _ = self.account.debt.fetch_update(Relaxed, Relaxed, add);
        }
        Ok(())
    }
}
