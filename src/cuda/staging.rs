//! A frame as kernels see it: where it lies if that is on the device, or else in a staging copy.

use std::sync::{Arc, Mutex};

use super::queue::Location;
use super::relay::Relay;
use super::{Address, DeviceMemory, Queue, Result};
use crate::layout::{Plane, PlaneShape, Stack};

/// Room after a buffer for the spare threads of a user's kernel that has no bounds check.
pub const OVERRUN_BYTES: usize = 16 << 10;

/// A frame's planes, wherever they are.
#[derive(Clone)]
pub enum Planes {
    Host { planes: Vec<Plane<*mut u8>>, is_pinned: bool },
    Device(Vec<Plane<Address>>),
}

// SAFETY: these are only addresses. Whoever follows them answers for that.
unsafe impl Send for Planes {}

#[derive(Default)]
pub(super) struct Staging {
    memory: DeviceMemory,
    relay: Option<Relay>,
}

/// Staging memory that no frame is using, so that a steady stream allocates none.
pub(super) type Spares = Arc<Mutex<Vec<Staging>>>;

struct Staged {
    staging: Staging,
    return_to: Spares,
    /// For each plane, how many rows' copies are queued.
    rows_copied: Vec<usize>,
}

/// It can outlast a job, and is uploaded only once.
pub struct DeviceFrame {
    pub shapes: Vec<PlaneShape>,
    original: Planes,
    /// Whether the original's byte order is not the kernels'.
    swaps_bytes: bool,
    on_device: Vec<Plane<Address>>,
    staged: Option<Staged>,
}

impl DeviceFrame {
    /// # Safety
    ///
    /// The planes must hold `shapes` for as long as the frame lives, and be writable if it is to be an
    /// output. Any on the device must belong to the context of the jobs that get the frame.
    pub unsafe fn new(shapes: Vec<PlaneShape>, original: Planes, swaps_bytes: bool) -> Self {
        Self { shapes, original, swaps_bytes, on_device: Vec::new(), staged: None }
    }

    pub fn planes(&self) -> &[Plane<Address>] {
        &self.on_device
    }

    pub fn all_rows(&self) -> Vec<usize> {
        self.shapes.iter().map(|shape| shape.rows).collect()
    }

    /// Whether it must be uploaded, and none of it is yet.
    pub(super) fn is_waiting(&self) -> bool {
        self.staged.as_ref().is_some_and(|staged| staged.rows_copied[0] == 0)
    }

    /// Gives the frame its place on the device, unless it has one.
    pub(super) fn place(&mut self, queue: &Queue, spares: &Spares, is_input: bool) -> Result<()> {
        if !self.on_device.is_empty() {
            return Ok(());
        }
        let is_pageable = match &self.original {
            Planes::Device(planes) => {
                self.on_device.clone_from(planes);
                return Ok(());
            }
            Planes::Host { is_pinned, .. } => !is_pinned,
        };
        let stack = Stack::new(&self.shapes);
        let mut staging = spares.lock().unwrap().pop().unwrap_or_default();
        let start = staging.memory.reserve(queue, stack.bytes + OVERRUN_BYTES)?;
        if is_input && is_pageable {
            staging.relay =
                Relay::for_frame(queue.current.context(), stack.bytes, staging.relay.take());
        }
        let locate = |plane: &Plane<usize>| Plane {
            data: start + plane.data as Address,
            stride: plane.stride,
        };
        self.on_device = stack.planes.iter().map(locate).collect();
        self.staged = Some(Staged {
            staging,
            return_to: spares.clone(),
            rows_copied: vec![0; self.shapes.len()],
        });
        Ok(())
    }

    /// Queues the upload of the rows before each plane's end that are not on the device yet.
    pub(super) fn upload(&mut self, queue: &Queue, ends: &[usize]) -> Result<()> {
        let (Some(staged), Planes::Host { planes, is_pinned }) = (&mut self.staged, &self.original)
        else {
            return Ok(());
        };
        for (plane, rows) in advance(&mut staged.rows_copied, ends, &self.shapes) {
            let (to, row_bytes) = (self.on_device[plane], self.shapes[plane].row_bytes);
            let mut from = planes[plane].into();
            // SAFETY: the original holds its shapes, as `new` was promised, and the staging memory and
            // the relay were reserved for them. `advance` gives each row once.
            unsafe {
                if let Some(relay) = staged.staging.relay.as_ref().filter(|_| !is_pinned) {
                    let offset = (to.data - staged.staging.memory.address()) as usize;
                    let place = Plane { data: offset, stride: to.stride };
                    from = relay.fill(queue, place, from, row_bytes, rows.clone())?;
                }
                queue.transfer_rows(to.into(), from, row_bytes, rows.clone())?;
                if self.swaps_bytes {
                    queue.copy_rows([to, to], row_bytes, rows, true)?;
                }
            }
        }
        Ok(())
    }

    /// Queues the download of the rows before each plane's end that have not come back yet.
    pub(super) fn download(&mut self, queue: &Queue, ends: &[usize]) -> Result<()> {
        let (Some(staged), Planes::Host { planes, .. }) = (&mut self.staged, &self.original) else {
            return Ok(());
        };
        for (plane, rows) in advance(&mut staged.rows_copied, ends, &self.shapes) {
            let (from, row_bytes) = (self.on_device[plane], self.shapes[plane].row_bytes);
            // SAFETY: as in `upload`.
            unsafe {
                if self.swaps_bytes {
                    queue.copy_rows([from, from], row_bytes, rows.clone(), true)?;
                }
                queue.transfer_rows(planes[plane].into(), from.into(), row_bytes, rows)?;
            }
        }
        Ok(())
    }
}

/// For each plane, the rows before its end that have not been copied, which now count as copied.
fn advance(
    rows_copied: &mut [usize],
    ends: &[usize],
    shapes: &[PlaneShape],
) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
    let step = |((copied, end), shape): ((&mut usize, &usize), &PlaneShape)| {
        let rows = *copied..shape.rows.min(*end);
        *copied = rows.end.max(*copied);
        rows
    };
    rows_copied
        .iter_mut()
        .zip(ends)
        .zip(shapes)
        .map(step)
        .enumerate()
        .filter(|(_, rows)| !rows.is_empty())
}

impl From<Plane<*mut u8>> for Plane<Location> {
    fn from(plane: Plane<*mut u8>) -> Self {
        Self { data: Location::Host(plane.data), stride: plane.stride }
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // Never waited for, since a forked child may find it locked.
        if let Ok(mut spares) = self.return_to.try_lock() {
            spares.push(std::mem::take(&mut self.staging));
        }
    }
}
