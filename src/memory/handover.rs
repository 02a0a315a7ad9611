//! Keeps a frame on the device between two of our elements, though its caps say system memory.
//!
//! An element on the GPU says in the allocation query that it can take such frames. Queues pass that on,
//! and a `tee` does only if all its branches say so. The element before then writes each output to device
//! memory that belongs to the buffer's [`Block`], and downloads nothing. Anyone else must map the buffer
//! to get at its bytes, and that brings them to the host for good.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use glib::translate::{IntoGlib, from_glib};
use once_cell::sync::Lazy;

use super::allocator::HostAllocator;
use super::block::{Account, Block, DEBT_FOR_DOWNLOAD};
use super::{Opening, Surface};
use crate::cuda::{Current, Placement, Planes, Resident};
use crate::failure::Result;

/// One element leaves this much on the device, or this many frames if that is more. So a long queue
/// cannot fill the GPU.
const MOST_BYTES: usize = 256 << 20;
const ALWAYS_FRAMES: usize = 4;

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
    let (query, api) = (query.as_mut_ptr(), API.into_glib());
    // SAFETY: the query is writable, and the parameters may be null.
    unsafe { gst::ffi::gst_query_add_allocation_meta(query, api, std::ptr::null()) };
}

pub fn is_offered(query: &gst::query::Allocation) -> bool {
    query.allocation_metas().any(|(api, _)| api == *API)
}

pub fn is_on_device(buffer: &gst::BufferRef) -> bool {
    let mut blocks = buffer.iter_memories().filter_map(HostAllocator::block_of);
    blocks.any(|block| block.is_on_device.load(Acquire))
}

/// The block that holds all of a buffer's planes, and where.
fn locate(
    Opening { buffer, format, shapes, .. }: Opening,
) -> Result<Option<(Arc<Block>, Placement)>> {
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

/// An input's planes on the device, if they were left in this context.
pub fn open_input(current: &Current, opening: Opening) -> Result<Option<Surface>> {
    let located = locate(opening)?.filter(|(block, _)| block.is_on_device.load(Acquire));
    let Some((block, placement)) = located else { return Ok(None) };
    let slot = block.resident.lock().unwrap();
    let resident =
        slot.as_ref().map(|(resident, _)| resident).filter(|own| own.context == *current.context());
    let planes = resident.and_then(|resident| resident.planes_of(&placement, opening.alignment()));
    Ok(planes.map(|planes| Surface::new(Planes::Device(planes), ())))
}

/// Planes on the device for an output that nothing else is using, unless it had better go to the host.
pub fn open_output(current: &Current, opening: Opening) -> Result<Option<Surface>> {
    let Some((block, placement)) = locate(opening)? else { return Ok(None) };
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
    surface.when_written = Some(Box::new(move || block.is_on_device.store(true, Release)));
    Ok(Some(surface))
}
