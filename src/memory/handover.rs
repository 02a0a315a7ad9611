//! Keeps a frame on the device between two of our elements, though its caps say system memory.
//!
//! An element on the GPU says in the allocation query that it can take such frames. Queues pass that on,
//! and a `tee` does only if all its branches say so. The element before then writes each output to device
//! memory that belongs to the buffer's [`Block`], and downloads nothing. Anyone else must map the buffer
//! to get at its bytes, and that brings them to the host for good.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};

use glib::translate::{IntoGlib, from_glib};
use once_cell::sync::Lazy;

use super::Surface;
use super::allocator::HostAllocator;
use crate::cuda::{self, Current, HostBlock, Placement, Planes, Resident};
use crate::failure::Failure;
use crate::format::Format;
use crate::layout::PlaneShape;
use crate::log::CAT;

/// One element leaves this much on the device, or this many frames if that is more. So a long queue
/// cannot fill the GPU.
const MOST_BYTES: usize = 256 << 20;
const ALWAYS_FRAMES: usize = 4;

/// A download on demand cannot overlap with the work. So each adds this many frames to a debt, and while
/// that is more than one download's, outputs go to the host at once.
const DEBT_FOR_DOWNLOAD: u32 = 32;
const MOST_DEBT: u32 = 3 * DEBT_FOR_DOWNLOAD;

/// No buffer carries this meta. It is only a word in the query.
static API: Lazy<glib::Type> = Lazy::new(|| {
    // SAFETY: the name is a C string, and the list of tags ends with null.
    unsafe {
        from_glib(gst::ffi::gst_meta_api_type_register(
            c"GstRsCudaHandoverAPI".as_ptr(),
            [std::ptr::null()].as_mut_ptr(),
        ))
    }
});

pub fn offer(query: &mut gst::query::Allocation) {
    // SAFETY: the query is writable, and the parameters may be null.
    unsafe {
        gst::ffi::gst_query_add_allocation_meta(
            query.as_mut_ptr(),
            API.into_glib(),
            std::ptr::null(),
        )
    };
}

pub fn is_offered(query: &gst::query::Allocation) -> bool {
    query.allocation_metas().any(|(api, _)| api == *API)
}

/// What one allocator's blocks have in common.
#[derive(Default)]
pub struct Account {
    debt: AtomicU32,
    /// Each block that has device memory holds a clone, so this counts them.
    residents: Arc<()>,
}

/// The bytes of a buffer in system memory. A forked child reads the flag alone, since it may find the
/// lock taken.
pub struct Block {
    pub host: HostBlock,
    account: Arc<Account>,
    /// It stays until the block is written again, since an element may still be reading it.
    resident: Mutex<Option<(Resident, Arc<()>)>>,
    is_on_device: AtomicBool,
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

pub fn is_on_device(buffer: &gst::BufferRef) -> bool {
    let mut blocks = buffer.iter_memories().filter_map(HostAllocator::block_of);
    blocks.any(|block| block.is_on_device.load(Acquire))
}

/// The block that holds all of a buffer's planes, and where.
fn locate(
    buffer: &gst::BufferRef,
    format: &Format,
    shapes: &[PlaneShape],
) -> Result<Option<(Arc<Block>, Placement)>, Failure> {
    // Kernels see the other byte order.
    let memory = (buffer.n_memory() == 1 && !format.is_big_endian).then(|| buffer.peek_memory(0));
    let Some((memory, block)) = memory.and_then(|own| Some((own, HostAllocator::block_of(own)?)))
    else {
        return Ok(None);
    };
    let mut placement = Placement { shapes: shapes.into(), offsets: format.plane_offsets(buffer)? };
    if placement.end() > memory.size() {
        return Ok(None);
    }
    placement.offsets.iter_mut().for_each(|plane| plane.data += memory.offset());
    Ok(Some((block, placement)))
}

/// An input's planes on the device, if that very frame was left in this context.
pub fn open_input(
    current: &Current,
    buffer: &gst::BufferRef,
    format: &Format,
    shapes: &[PlaneShape],
) -> Result<Option<Surface>, Failure> {
    let located = locate(buffer, format, shapes)?;
    Ok(located.filter(|(block, _)| block.is_on_device.load(Acquire)).and_then(
        |(block, placement)| {
            let resident = block.resident.lock().unwrap();
            let (resident, _) = resident.as_ref()?;
            let is_same = resident.context == *current.context() && resident.placement == placement;
            is_same.then(|| Surface::new(Planes::Device(resident.planes()), ()))
        },
    ))
}

/// Planes on the device for an output that nothing else is using, unless it had better go to the host.
pub fn open_output(
    current: &Current,
    buffer: &gst::BufferRef,
    format: &Format,
    shapes: &[PlaneShape],
) -> Result<Option<Surface>, Failure> {
    let Some((block, placement)) = locate(buffer, format, shapes)? else { return Ok(None) };
    block.discard();
    let Account { debt, residents } = &*block.account;
    let debt = debt.fetch_update(Relaxed, Relaxed, |debt| debt.checked_sub(1)).unwrap_or(0);
    let mut slot = block.resident.lock().unwrap();
    let most_frames = ALWAYS_FRAMES.max(MOST_BYTES / block.host.bytes());
    if debt > DEBT_FOR_DOWNLOAD || (slot.is_none() && Arc::strong_count(residents) > most_frames) {
        return Ok(None);
    }
    // Without room on the device, the usual way may still work.
    let Ok(resident) = Resident::new(current, placement, slot.take().map(|(old, _)| old)) else {
        return Ok(None);
    };
    let mut surface = Surface::new(Planes::Device(resident.planes()), ());
    *slot = Some((resident, residents.clone()));
    drop(slot);
    surface.when_written = Some(Box::new(move || {
        block.is_on_device.store(true, Release);
    }));
    Ok(Some(surface))
}
