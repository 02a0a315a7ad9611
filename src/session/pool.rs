//! The buffers that an element makes for itself.

use gst::prelude::*;

use super::Session;
use crate::cuda::{self, Context, ParentOnly};
use crate::failure::{Failure, Result};
use crate::format::Format;
use crate::log::CAT;
use crate::memory::{self, Likeness, Pool, PoolSpec};

/// An array under this size gains nothing from a pool, unless it can stay on the device.
const LEAST_POOLED_BYTES: usize = 1 << 18;

pub fn no_memory() -> Failure {
    Failure::new(
        gst::ResourceError::NoSpaceLeft,
        "No memory for an output buffer. Free some, or use shorter queues",
    )
}

/// It makes a new pool whenever the last does not suit.
#[derive(Default)]
pub struct OwnPool(Option<Active>);

struct Active {
    pool: Option<ParentOnly<gst::BufferPool>>,
    context: Option<Context>,
    format: Format,
    bytes: usize,
    likeness: Option<Likeness>,
}

impl OwnPool {
    pub fn acquire(
        &mut self,
        session: &Session,
        element: &gst::Element,
        mut spec: PoolSpec,
        hands_over: bool,
    ) -> Result<gst::Buffer> {
        let PoolSpec { format, bytes, likeness } = spec;
        if session.home().is_some() && cuda::is_forked() {
            return Err(cuda::Error::Forked.into());
        }
        if format.video.is_none() && bytes < LEAST_POOLED_BYTES {
            if !hands_over {
                return gst::Buffer::with_size(bytes).map_err(|_| no_memory());
            }
            // Sizes that vary then share a pool.
            spec.bytes = bytes.next_power_of_two();
        }
        let known = self.0.take().filter(|active| {
            (&active.format, active.likeness) == (format, likeness) && bytes <= active.bytes
        });
        // A pool may call the driver, which outside our context could spoil a neighbour's graph capture.
        let entered = session.enter()?;
        let active = known.map_or_else(|| Active::new(session, element, spec), Ok)?;
        let acquired = active.pool.as_ref().and_then(|pool| pool.acquire_buffer(None).ok());
        entered.leave()?;
        self.0 = Some(active);
        let mut buffer = acquired.ok_or_else(no_memory)?;
        if format.video.is_none() {
            buffer.make_mut().set_size(bytes);
        }
        Ok(buffer)
    }
}

impl Active {
    fn new(session: &Session, element: &gst::Element, spec: PoolSpec) -> Result<Self> {
        let Pool { pool, description, .. } =
            memory::kind_of(spec.format).new_pool(session.home(), spec)?;
        gst::info!(CAT, obj = element, "Output comes from our own pool of {description}");
        pool.set_active(true).map_err(|_| no_memory())?;
        let context = session.home().map(|home| home.context.clone());
        let (pool, PoolSpec { format, bytes, likeness }) = (Some(ParentOnly::new(pool)), spec);
        Ok(Self { pool, context, format: format.clone(), bytes, likeness })
    }
}

impl Drop for Active {
    fn drop(&mut self) {
        let mut free = || {
            let pool = self.pool.take().filter(|_| !cuda::is_forked());
            pool.map(|pool| pool.set_active(false))
        };
        if let Some(context) = &self.context {
            context.release_with(|| drop(free()));
        }
        free();
    }
}
