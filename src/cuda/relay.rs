//! Pinned memory through which a large pageable input goes to the device.
//!
//! The driver would do the same on one thread, which is slower than PCIe. Here several copy.

use std::ops::Range;

use rayon::prelude::*;

use super::queue::Location;
use super::{Context, HostBlock, Queue, Result};
use crate::layout::{Plane, PlaneShape};
use crate::{layout, workers};

/// Below this, waking the other cores costs more than they save.
const LEAST_BYTES: usize = 2 << 20;
const TASK_BYTES: usize = 128 << 10;

/// Laid out as the frame is on the device.
pub(super) struct Relay(HostBlock);

impl Relay {
    /// `spare` if that is large enough. `None` where a relay would not pay.
    pub fn for_frame(context: &Context, bytes: usize, spare: Option<Self>) -> Option<Self> {
        if bytes < LEAST_BYTES || !context.device().can_pin || !context.device().can_overlap {
            return None;
        }
        let spare = spare.filter(|relay| relay.0.bytes() >= bytes);
        spare.or_else(|| HostBlock::new(bytes, Some(context.clone())).map(Self))
    }

    /// Copies rows of a plane in at `place`, and returns the plane from which `queue` can upload them.
    ///
    /// # Safety
    ///
    /// `from` must be on the host, both planes must hold `rows`, and each row must come only once.
    pub unsafe fn fill(
        &self,
        queue: &Queue,
        place: Plane<usize>,
        from: Plane<Location>,
        row_bytes: usize,
        rows: Range<usize>,
    ) -> Result<Plane<Location>> {
        let start = self.0.start().wrapping_add(place.data);
        let to = Plane { data: Location::Host(start), stride: place.stride };
        // SAFETY: the caller's promise.
        unsafe { copy_rows(to, from, row_bytes, rows) };
        // A fork since the pin may have sent those writes to pages that the GPU does not see.
        if self.0.needs_pinning() {
            queue.wait()?;
            self.0.access();
        }
        Ok(to)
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
            let mut to = Plane { data: target, stride: to_stride };
            layout::copy_rows(&mut to, &Plane { data: source, stride: from_stride }, row_bytes);
        });
    });
}
