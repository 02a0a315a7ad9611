//! Gives a user's kernels their frames in the form that they expect.
//!
//! Rows in GStreamer's buffers are padded. A kernel that is not told a frame's stride takes it to have
//! none, and one that is told a single stride uses it for all frames. Where either is not so, the
//! kernels work on copies without padding.

use std::collections::BTreeMap;

use crate::cuda::{Address, DeviceFrame, DeviceMemory, GpuJob, OVERRUN_BYTES, Queue, Result};
use crate::elements::kernel::plan::sizes::{Extent, Side};
use crate::layout::{Plane, PlaneShape, packed_bytes};
use crate::operation::Formats;

/// A side that some pass takes a pointer to, and the side whose strides it is told for that.
pub type Expectation = (Side, Option<Side>);

/// The memory for the copies.
#[derive(Default)]
pub struct Copies(BTreeMap<Side, DeviceMemory>);

pub struct Frames<'a> {
    job: &'a GpuJob<'a>,
    formats: &'a Formats,
    copies: BTreeMap<Side, Vec<Plane<Address>>>,
}

impl<'a> Frames<'a> {
    /// The inputs must have been uploaded.
    pub fn new(
        job: &'a GpuJob<'a>,
        formats: &'a Formats,
        expectations: &[Expectation],
        memory: &mut Copies,
    ) -> Result<Self> {
        let mut frames = Self { job, formats, copies: BTreeMap::new() };
        let strides = |side: Side| frames.planes(side).iter().map(|plane| plane.stride);
        let is_met = |&(side, told): &Expectation| match told {
            // An array's buffers need not all be as long.
            _ if frames.frame(side).shapes() != frames.extent(side).planes => false,
            Some(other) => strides(side).eq(strides(other)),
            None => {
                frames.planes(side)
                    == packed_at(frames.planes(side)[0].data, frames.extent(side).planes)
            }
        };
        let are_met = expectations.iter().all(is_met);
        let sides = expectations.iter().flat_map(|(side, told)| [Some(*side), *told]).flatten();
        for side in sides.filter(|_| !are_met) {
            if frames.copies.contains_key(&side) {
                continue;
            }
            let (frame, shapes) = (frames.frame(side), frames.extent(side).planes);
            let (bytes, memory) =
                (packed_bytes(shapes) + OVERRUN_BYTES, memory.0.entry(side).or_default());
            let start = match frame.shapes() == shapes {
                true => memory.reserve(&job.queue, bytes)?,
                false => memory.zeroed(&job.queue, bytes)?,
            };
            let copy = packed_at(start, shapes);
            if side != Side::Output {
                let shorter = std::cmp::min_by_key(frame.shapes(), shapes, |shapes| shapes[0].rows);
                // SAFETY: both hold the shorter shapes until the job ends.
                unsafe { copy_planes(&job.queue, [&copy, frame.planes()], shorter) }?;
            }
            frames.copies.insert(side, copy);
        }
        Ok(frames)
    }

    /// The same frames, as if some lay elsewhere.
    pub fn moved(&self, places: BTreeMap<Side, Vec<Plane<Address>>>) -> Self {
        Self { copies: self.copies.clone().into_iter().chain(places).collect(), ..*self }
    }

    /// Before there is an earlier frame, the current one stands in.
    fn frame(&self, side: Side) -> &'a DeviceFrame {
        let inputs = self.job.inputs();
        match side {
            Side::Input(index) => inputs.current[index],
            Side::Previous => inputs.earlier.first().unwrap_or(&inputs.current[0]),
            Side::Output => self.job.output(),
        }
    }

    pub fn planes(&self, side: Side) -> &[Plane<Address>] {
        self.copies.get(&side).map_or(self.frame(side).planes(), Vec::as_slice)
    }

    pub fn extent(&self, side: Side) -> Extent<'a> {
        let format = side.format(self.formats);
        let sized_as = if side == Side::Previous { self.job.input() } else { self.frame(side) };
        Extent { layout: &format.layout, shape: &format.shape, planes: sized_as.shapes() }
    }

    /// What the kernels leave unwritten must not show stale memory.
    pub fn start_output(&self, will_be_overwritten: bool) -> Result<()> {
        if will_be_overwritten {
            return Ok(());
        }
        let (queue, planes, shapes) =
            (&self.job.queue, self.planes(Side::Output), self.job.output().shapes());
        // SAFETY: the planes hold their shapes until the job ends, and without reshaping so do the input's.
        unsafe {
            if !self.formats.reshapes {
                return copy_planes(queue, [planes, self.job.input().planes()], shapes);
            }
            if let Some(bytes) = unbroken_bytes(planes, shapes) {
                return queue.clear(planes[0].data, bytes);
            }
            planes
                .iter()
                .zip(shapes)
                .try_for_each(|(plane, shape)| queue.clear(plane.data, shape.span(plane.stride)))
        }
    }

    pub fn finish(self) -> Result<()> {
        let (Some(copy), output) = (self.copies.get(&Side::Output), self.job.output()) else {
            return Ok(());
        };
        // SAFETY: both hold the output's shapes until the job ends.
        unsafe { copy_planes(&self.job.queue, [output.planes(), copy], output.shapes()) }
    }
}

/// The output as it is before any kernel has run.
pub fn start_output(job: &mut GpuJob, formats: &Formats) -> Result<()> {
    job.upload_all()?;
    Frames::new(job, formats, &[], &mut Copies::default())?.start_output(false)
}

/// # Safety
///
/// Both must hold `shapes` until the stream has been waited for.
unsafe fn copy_planes(
    queue: &Queue,
    [to, from]: [&[Plane<Address>]; 2],
    shapes: &[PlaneShape],
) -> Result<()> {
    // Planes that lie alike go as one, with their padding. Each copy has a cost of its own.
    let offsets = |planes: &[Plane<Address>]| -> Vec<_> {
        planes.iter().map(|plane| (plane.data.wrapping_sub(planes[0].data), plane.stride)).collect()
    };
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(bytes) = unbroken_bytes(to, shapes).filter(|_| offsets(to) == offsets(from)) {
            let whole = [to, from].map(|planes| Plane { data: planes[0].data, stride: bytes });
            return queue.copy_rows(whole, bytes, 0..1, false);
        }
        shapes.iter().zip(to.iter().zip(from)).try_for_each(|(shape, (to, from))| {
            queue.copy_rows([*to, *from], shape.row_bytes, 0..shape.rows, false)
        })
    }
}

/// The bytes from the first sample to the last, if the planes adjoin. Nothing among them is then another's.
fn unbroken_bytes(planes: &[Plane<Address>], shapes: &[PlaneShape]) -> Option<usize> {
    let adjoin = |(pair, shape): (&[Plane<Address>], &PlaneShape)| {
        pair[1].data.wrapping_sub(pair[0].data) as usize == pair[0].stride * shape.rows
    };
    let (last, shape) = planes.last().zip(shapes.last())?;
    let bytes = || (last.data - planes[0].data) as usize + shape.span(last.stride);
    planes.windows(2).zip(shapes).all(adjoin).then(bytes)
}

/// Planes back to back with no padding.
fn packed_at(start: Address, shapes: &[PlaneShape]) -> Vec<Plane<Address>> {
    let place = |index: usize| Plane {
        data: start + packed_bytes(&shapes[..index]) as Address,
        stride: shapes[index].row_bytes,
    };
    (0..shapes.len()).map(place).collect()
}
