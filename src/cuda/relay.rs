//! Pinned memory through which a large pageable input goes to the device.
//!
//! The driver would do the same on one thread, which is slower than the bus. Here several copy.

use std::ops::Range;

use rayon::prelude::*;

use super::queue::Location;
use super::{Context, HostBlock, Queue, Result};
use crate::frame::{Plane, PlaneShape, Stack};
use crate::workers;

/// Below this, waking the other cores costs more than they save.
const LEAST_BYTES: usize = 2 << 20;
const TASK_BYTES: usize = 128 << 10;

#[derive(Default)]
pub(super) struct Relay(Option<HostBlock>);

/// The relay's room for one buffer, laid out as on the device.
pub(super) struct Room<'a> {
    block: &'a HostBlock,
    planes: Vec<Plane<Location>>,
}

impl Relay {
    /// `None` where a relay would not pay.
    pub fn room(&mut self, context: &Context, stack: &Stack) -> Option<Room<'_>> {
        let bytes = stack.bytes;
        if bytes < LEAST_BYTES || !context.device().can_pin || !context.device().can_overlap {
            return None;
        }
        if self.0.as_ref().is_none_or(|block| block.bytes() < bytes) {
            self.0 = HostBlock::new(bytes, Some(context.clone()));
        }
        let block = self.0.as_ref()?;
        let start = block.access();
        let place = |plane: &Plane<usize>| Plane {
            data: Location::Host(start.wrapping_add(plane.data)),
            stride: plane.stride,
        };
        Some(Room { block, planes: stack.planes.iter().map(place).collect() })
    }
}

impl Room<'_> {
    /// Copies rows of a plane in, and returns the plane from which `queue` can upload them.
    ///
    /// # Safety
    ///
    /// `from` must be on the host with that plane's shape, and each row must come only once.
    pub unsafe fn fill(
        &self,
        queue: &Queue,
        plane: usize,
        from: Plane<Location>,
        row_bytes: usize,
        rows: Range<usize>,
    ) -> Result<Plane<Location>> {
        // SAFETY: the caller's promise.
        unsafe { copy_rows(self.planes[plane], from, row_bytes, rows) };
        // A fork since the pin may have sent those writes to pages that the GPU does not see.
        if self.block.needs_pinning() {
            queue.wait()?;
            self.block.access();
        }
        Ok(self.planes[plane])
    }
}

/// # Safety
///
/// Both planes must be on the host and hold `rows`, and nothing else may be using those of `to`.
unsafe fn copy_rows(
    to: Plane<Location>,
    from: Plane<Location>,
    row_bytes: usize,
    rows: Range<usize>,
) {
    let (Location::Host(target), Location::Host(source)) = (to.data, from.data) else {
        unreachable!("a relay is between host planes");
    };
    let span = |stride: usize| PlaneShape { row_bytes, rows: rows.len() }.span(stride);
    // SAFETY: the caller's promise.
    let (target, source) = unsafe {
        (
            std::slice::from_raw_parts_mut(target.add(rows.start * to.stride), span(to.stride)),
            std::slice::from_raw_parts(source.add(rows.start * from.stride), span(from.stride)),
        )
    };
    let (to_stride, from_stride) = (to.stride, from.stride);
    workers::COPY.run(|| {
        let rows_each = TASK_BYTES.div_ceil(to_stride);
        let tasks = target
            .par_chunks_mut(rows_each * to_stride)
            .zip(source.par_chunks(rows_each * from_stride));
        tasks.for_each(|(target, source)| {
            if to_stride == from_stride {
                return target.copy_from_slice(source);
            }
            for (target, source) in target.chunks_mut(to_stride).zip(source.chunks(from_stride)) {
                target[..row_bytes].copy_from_slice(&source[..row_bytes]);
            }
        });
    });
}
