//! Ordinary memory. Ours is pinned where the device allows, so that copies to and from it can overlap.

use gst::prelude::*;

use super::allocator::HostAllocator;
use super::mapping::Mapped;
use super::{Access, Home, Kind, Opening, Pool, PoolSpec, Surface, handover};
use crate::cuda::{Context, DeviceInfo};
use crate::failure::Result;
use crate::layout::Layout;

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
        Ok(vec![mapped.on_host(is_pinned)?])
    }
}
