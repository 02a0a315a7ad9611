//! The buffer pools that the elements use and offer.

use gst::prelude::*;

use super::allocator::HostAllocator;
use super::cuda_memory::{GstCuda, SharedContext};
use super::{Failure, Format};
use crate::cuda::{self, Context};

/// An array under this size gains nothing from a pool.
const LEAST_POOLED_BYTES: usize = 1 << 18;

#[derive(Clone, PartialEq)]
pub enum Placement {
    /// With the context to pin it in, if any.
    Host(Option<Context>),
    Device(SharedContext),
}

pub struct Pool {
    pub pool: gst::BufferPool,
    pub allocator: Option<gst::Allocator>,
    pub size: u32,
}

impl Pool {
    /// Configured, with no limit on its buffers, but not active.
    pub fn new(
        placement: &Placement,
        library: Option<&GstCuda>,
        caps: Option<&gst::Caps>,
        size: usize,
    ) -> Result<Self, Failure> {
        let failure = || {
            Failure::new(
                gst::ResourceError::NoSpaceLeft,
                "A buffer pool could not be set up. Free some memory, or use smaller frames",
            )
        };
        let (pool, allocator) = match placement {
            Placement::Device(shared) => (library.ok_or_else(failure)?.new_pool(shared), None),
            Placement::Host(pin_in) => {
                let pool = caps.map_or_else(gst::BufferPool::new, |_| {
                    gst_video::VideoBufferPool::new().upcast()
                });
                (pool, Some(HostAllocator::new(pin_in.clone()).upcast()))
            }
        };
        let mut config = pool.config();
        config.set_params(caps, size as u32, 0, 0);
        if allocator.is_some() {
            config.set_allocator(allocator.as_ref(), None);
        }
        pool.set_config(config).map_err(|_| failure())?;
        // CUDA memory has its own pitch, and so its own size.
        let size = pool.config().params().ok_or_else(failure)?.1;
        Ok(Self { pool, allocator, size })
    }
}

/// Where output buffers come from, unless downstream's pool is in use.
#[derive(Default)]
pub struct Output {
    active: Option<(Placement, usize, gst::BufferPool)>,
}

impl Output {
    pub fn acquire(
        &mut self,
        placement: Placement,
        library: Option<&GstCuda>,
        format: &Format,
        caps: Option<&gst::Caps>,
        input_size: usize,
    ) -> Result<gst::Buffer, Failure> {
        let no_memory = || {
            Failure::new(
                gst::ResourceError::NoSpaceLeft,
                "No memory for an output buffer. Free some, or use shorter queues",
            )
        };
        let size = format.video.as_ref().map_or(input_size, gst_video::VideoInfo::size);
        if format.video.is_none() && size < LEAST_POOLED_BYTES {
            return gst::Buffer::with_size(size).map_err(|_| no_memory());
        }
        let fits = |(known, capacity, _): &(Placement, usize, gst::BufferPool)| {
            *known == placement && size <= *capacity
        };
        if !self.active.as_ref().is_some_and(fits) {
            *self = Self::default();
            let pool =
                Pool::new(&placement, library, caps.filter(|_| format.video.is_some()), size)?.pool;
            pool.set_active(true).map_err(|_| no_memory())?;
            self.active = Some((placement, size, pool));
        }
        let acquired = self.active.as_ref().and_then(|(.., pool)| pool.acquire_buffer(None).ok());
        let mut buffer = acquired.ok_or_else(no_memory)?;
        if format.video.is_none() {
            buffer.make_mut().set_size(size);
        }
        Ok(buffer)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        match self.active.take() {
            // GStreamer would call the driver to free the buffers.
            Some(active @ (Placement::Device(_), ..)) if cuda::is_forked() => {
                std::mem::forget(active)
            }
            Some((.., pool)) => drop(pool.set_active(false)),
            None => {}
        }
    }
}
