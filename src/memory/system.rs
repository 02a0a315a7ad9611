//! Ordinary memory. Ours is pinned where the device allows, so that copies to and from it can overlap.

use gst::prelude::*;

use super::allocator::HostAllocator;
use super::mapping::Mapped;
use super::{Access, Batch, Home, Kind, Pool, Surface, handover};
use crate::cuda::{Context, Current, DeviceInfo};
use crate::failure::Failure;
use crate::format::Format;
use crate::layout::{Layout, PlaneShape};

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

    fn new_pool(
        &self,
        home: Option<&Home>,
        format: &Format,
        bytes: usize,
        _: Option<Batch>,
    ) -> Result<Pool, Failure> {
        let pool = match &format.layout {
            Layout::Video(video) if !video.is_mosaic() => {
                gst_video::VideoBufferPool::new().upcast()
            }
            _ => gst::BufferPool::new(),
        };
        let description =
            if self.has_better_pool(home) { "pinned memory" } else { "pageable memory" };
        let allocator = HostAllocator::new(pin_in(home), &pool);
        Pool::new(pool, description, format, bytes, Some(allocator.upcast()), &[])
    }

    unsafe fn open(
        &self,
        home: Option<(&Home, &Current)>,
        buffer: &gst::BufferRef,
        format: &Format,
        shapes: &[PlaneShape],
        access: Access,
    ) -> Result<Vec<Surface>, Failure> {
        let on_device = match (home, access) {
            (Some((_, current)), Access::Read) => {
                handover::open_input(current, buffer, format, shapes)?
            }
            (Some((_, current)), Access::Write { hands_over: true, .. }) => {
                handover::open_output(current, buffer, format, shapes)?
            }
            _ => None,
        };
        if let Some(surface) = on_device {
            return Ok(vec![surface]);
        }
        let is_pinned = buffer.iter_memories().all(HostAllocator::is_pinned);
        // SAFETY: the caller's promise.
        let mapped = unsafe { Mapped::new(buffer, format, shapes, access, 0) }?;
        Ok(vec![mapped.on_host(is_pinned)?])
    }
}
