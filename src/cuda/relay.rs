//! Pinned memory through which a large pageable input goes to the device.
//!
//! The driver would do the same on one thread, which is slower than the bus. Here all cores copy.

use std::ops::Range;

use rayon::prelude::*;

use super::queue::Location;
use super::{Context, HostBlock};
use crate::frame::{self, Plane, PlaneShape};
use crate::workers;

/// Below this, waking the other cores costs more than they save.
const LEAST_BYTES: usize = 2 << 20;
const TASK_BYTES: usize = 128 << 10;

#[derive(Default)]
pub(super) struct Relay(Option<(HostBlock, usize)>);

impl Relay {
    /// Room for a buffer, laid out as on the device; or nothing, where a relay would not pay.
    pub fn planes(&mut self, context: &Context, shapes: &[PlaneShape]) -> Vec<Plane<Location>> {
        let (offsets, bytes) = frame::stack(shapes, PlaneShape::aligned_stride);
        if bytes < LEAST_BYTES || !context.device().can_pin || !context.device().can_overlap {
            return Vec::new();
        }
        if self.0.as_ref().is_none_or(|(_, capacity)| *capacity < bytes) {
            self.0 = HostBlock::new(bytes, Some(context.clone())).map(|block| (block, bytes));
        }
        let Some(start) = self.0.as_ref().map(|(block, _)| block.access()) else {
            return Vec::new();
        };
        offsets
            .iter()
            .map(|plane| Plane {
                data: Location::Host(start.wrapping_add(plane.data)),
                stride: plane.stride,
            })
            .collect()
    }
}

/// # Safety
///
/// Both planes must be on the host and hold `rows`, and nothing else may be using those of `to`.
pub(super) unsafe fn copy_rows(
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
    workers::run(|| {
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
