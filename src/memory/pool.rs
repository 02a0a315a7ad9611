//! The buffer pools that the elements use and offer.

use gst::prelude::*;

use super::Likeness;
use crate::failure::{Failure, Result};
use crate::format::Format;

/// The buffers that a pool is to make.
#[derive(Clone, Copy)]
pub struct PoolSpec<'a> {
    pub format: &'a Format,
    pub bytes: usize,
    pub likeness: Option<Likeness>,
}

/// Configured, but not active.
pub struct Pool {
    pub pool: gst::BufferPool,
    pub allocator: Option<gst::Allocator>,
    pub size: u32,
    /// What the log calls its memory.
    pub description: &'static str,
}

impl Pool {
    pub(super) fn new(
        pool: gst::BufferPool,
        description: &'static str,
        PoolSpec { format, bytes, .. }: PoolSpec,
        allocator: Option<gst::Allocator>,
        fields: &[(&str, u32)],
    ) -> Result<Self> {
        let mut config = pool.config();
        config.set_params(format.caps.as_ref(), bytes as u32, 0, 0);
        fields.iter().for_each(|(name, value)| config.set(*name, value));
        if allocator.is_some() {
            config.set_allocator(allocator.as_ref(), None);
        }
        pool.set_config(config).map_err(|_| Self::failure())?;
        // Memory on the device has its own pitch, and so its own size.
        let size = pool.config().params().ok_or_else(Self::failure)?.1;
        Ok(Self { pool, allocator, size, description })
    }

    pub(super) fn failure() -> Failure {
        Failure::new(
            gst::ResourceError::NoSpaceLeft,
            "A buffer pool could not be set up. Free some memory, or use smaller frames",
        )
    }
}
