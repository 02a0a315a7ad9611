//! Ordinary memory. Ours is pinned where the device allows, so that copies to and from it can overlap.
//! A Jetson needs no copies at all.

use gst::prelude::*;

use super::allocator::HostAllocator;
use super::mapping::Mapped;
use super::{Access, Home, Kind, Opening, Pool, PoolSpec, Surface, handover};
use crate::cuda::{Address, Context, DeviceInfo, HostReach, Planes};
use crate::failure::Result;
use crate::layout::{Layout, Plane};

pub struct System;

fn pin_in(home: Option<&Home>) -> Option<Context> {
    home.map(|home| home.context.clone()).filter(|context| context.device().can_pin)
}

impl Kind for System {
    fn feature(&self) -> Option<&'static str> {
        None
    }

    fn holds(&self, _: &str) -> bool {
        true
    }

    fn is_usable(&self, _: Option<&DeviceInfo>) -> bool {
        true
    }

    fn has_better_pool(&self, home: Option<&Home>) -> bool {
        pin_in(home).is_some()
    }

    fn new_pool(&self, home: Option<&Home>, spec: PoolSpec) -> Result<Pool> {
        let pool = match &spec.format.layout {
            Layout::Video(video) if !video.is_mosaic() => {
                gst_video::VideoBufferPool::new().upcast()
            }
            _ => gst::BufferPool::new(),
        };
        let description =
            if self.has_better_pool(home) { "pinned memory" } else { "pageable memory" };
        let allocator = HostAllocator::new(pin_in(home), &pool);
        Pool::new(pool, description, spec, Some(allocator.upcast()), &[])
    }

    unsafe fn open(&self, opening: Opening) -> Result<Vec<Surface>> {
        let on_device = match (opening.home, opening.access) {
            (Some((_, current)), Access::Read) => handover::open_input(current, opening)?,
            (Some((_, current)), Access::Write { hands_over: true, .. }) => {
                handover::open_output(current, opening)?
            }
            _ => None,
        };
        if let Some(surface) = on_device {
            return Ok(vec![surface]);
        }
        let is_pinned = opening.buffer.iter_memories().all(HostAllocator::is_pinned);
        // SAFETY: the caller's promise.
        let mapped = unsafe { Mapped::new(opening, 0) }?;
        let surface = mapped.on_host(is_pinned)?;
        Ok(vec![match in_place(&surface.planes, opening) {
            Some((planes, loan)) => {
                Surface { is_in_place: true, ..Surface::new(planes, (loan, surface._hold)) }
            }
            None => surface,
        }])
    }
}

/// A mapped buffer's planes at the addresses that kernels know them by, where that beats a copy.
fn in_place(mapped: &Planes, opening: Opening) -> Option<(Planes, impl Send + use<>)> {
    let Opening { home, buffer, format, access, habits, .. } = opening;
    let (Planes::Host { planes, .. }, (_, current)) = (mapped, home?) else { return None };
    let reach = current.context().device().host_reach;
    let pays = match reach {
        HostReach::None => false,
        HostReach::Pinned => access != Access::Read || habits.read_once,
        HostReach::Any => true,
    };
    let is_aligned = |plane: &Plane<*mut u8>| {
        (plane.data.addr() | plane.stride).is_multiple_of(opening.alignment())
    };
    // Kernels know only one byte order.
    if !pays || format.is_big_endian || !planes.iter().all(is_aligned) {
        return None;
    }
    let block = (buffer.n_memory() == 1).then(|| HostAllocator::block_of(buffer.peek_memory(0)));
    let (shift, loan) = match block.flatten().and_then(|block| block.host.lend(current)) {
        Some(loan) => (loan.shift, Some(loan)),
        None if reach == HostReach::Any && !habits.may_overrun => (0, None),
        None => return None,
    };
    let shifted = |plane: &Plane<*mut u8>| Plane {
        data: (plane.data as Address).wrapping_add(shift),
        stride: plane.stride,
    };
    Some((Planes::Device(planes.iter().map(shifted).collect()), loan))
}
