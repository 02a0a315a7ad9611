//! A frame that is left on the device for the next element, in place of its copy on the host.

use super::queue::{Functions, Location};
use super::stream::Stream;
use super::{Address, Context, Current, DeviceMemory, HostBlock, OVERRUN_BYTES, Queue, Result};
use crate::layout::{Plane, PlaneShape, Stack};

/// Where a frame's planes lie in a [`HostBlock`].
#[derive(Clone, PartialEq)]
pub struct Placement {
    pub shapes: Vec<PlaneShape>,
    pub offsets: Vec<Plane<usize>>,
}

impl Placement {
    /// Just after the last sample.
    pub fn end(&self) -> usize {
        let ends = self.offsets.iter().zip(&self.shapes);
        ends.map(|(plane, shape)| plane.data.saturating_add(shape.span(plane.stride)))
            .max()
            .unwrap_or(0)
    }
}

pub struct Resident {
    pub context: Context,
    pub placement: Placement,
    memory: DeviceMemory,
}

impl Resident {
    /// Its contents are unknown. It takes over the memory of `spare` if that suits.
    pub fn new(current: &Current, placement: Placement, spare: Option<Self>) -> Result<Self> {
        let (context, bytes) =
            (current.context().clone(), Stack::new(&placement.shapes).bytes + OVERRUN_BYTES);
        let memory = match spare.filter(|old| old.context == context && old.memory.bytes() >= bytes)
        {
            Some(spare) => spare.memory,
            None => DeviceMemory::new(current, bytes)?,
        };
        Ok(Self { context, placement, memory })
    }

    pub fn planes(&self) -> Vec<Plane<Address>> {
        Stack::new(&self.placement.shapes).at(self.memory.address())
    }

    /// Those of the frame itself, or of a part of its array that starts at a multiple of `alignment`.
    pub fn planes_of(&self, wanted: &Placement, alignment: usize) -> Option<Vec<Plane<Address>>> {
        let own = &self.placement;
        let ([shape], [place], false) = (&wanted.shapes[..], &wanted.offsets[..], wanted == own)
        else {
            return (wanted == own).then(|| self.planes());
        };
        let (plane, offset) = (self.planes()[0], place.data.checked_sub(own.offsets[0].data)?);
        let is_packed =
            [own.shapes[0].row_bytes, own.offsets[0].stride, plane.stride, place.stride]
                == [shape.row_bytes; 4];
        let is_part = is_packed
            && own.shapes.len() == 1
            && wanted.end() <= own.end()
            && offset.is_multiple_of(alignment);
        is_part.then(|| vec![Plane { data: plane.data + offset as Address, ..plane }])
    }

    /// Copies the frame to its place, from any thread. Its own work must have been waited for.
    ///
    /// # Safety
    ///
    /// Nothing else may be using that place.
    pub unsafe fn download(&self, to: &HostBlock) -> Result<()> {
        let Placement { shapes, offsets } = &self.placement;
        assert!(self.placement.end() <= to.bytes());
        let start = to.access();
        self.context.enter(|current| {
            let (stream, functions) = (Stream::new(current)?, Functions::default());
            let queue = Queue { current, stream: &stream, functions: &functions };
            let mut planes = self.planes().into_iter().zip(offsets).zip(shapes);
            let copied = planes.try_for_each(|((from, place), shape)| {
                let to = Plane {
                    data: Location::Host(start.wrapping_add(place.data)),
                    stride: place.stride,
                };
                // SAFETY: both sides hold the shape, and the wait ends the copy within the borrows.
                unsafe { queue.transfer_rows(to, from.into(), shape.row_bytes, 0..shape.rows) }
            });
            copied.and(queue.wait())
        })
    }
}
