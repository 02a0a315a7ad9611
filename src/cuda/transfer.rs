//! Gets a buffer onto the device and back, overlapping the copies with the work in bands of rows.

use std::ops::Range;

use super::queue::{Functions, Location};
use super::relay::{Relay, Room};
use super::stream::{Event, Stream};
use super::{Address, Context, Current, DeviceMemory, Error, Queue, Result};
use crate::frame::{self, Plane, PlaneShape, Stack};

/// Smaller bands cost more in driver calls than their overlap gains.
const BAND_BYTES: usize = 1 << 20;
const MOST_BANDS: usize = 8;
/// Room after a buffer for the spare threads of a user's kernel that has no bounds check.
pub(super) const OVERRUN_BYTES: usize = 16 << 10;

/// A buffer's planes, wherever they are.
pub enum Planes<Slice> {
    Host { planes: Vec<Plane<Slice>>, is_pinned: bool },
    Device(Vec<Plane<Address>>),
}

/// One element's streams and staging memory in one context.
pub struct Gpu {
    context: Context,
    streams: Streams,
    functions: Functions,
    staged_input: DeviceMemory,
    staged_output: DeviceMemory,
    relay: Relay,
}

struct Streams {
    work: Stream,
    upload: Stream,
    download: Stream,
    event: Event,
}

impl Gpu {
    pub fn new(context: &Context) -> Result<Self> {
        context.enter(|current| {
            Ok(Self {
                context: context.clone(),
                streams: Streams {
                    work: Stream::new(current)?,
                    upload: Stream::new(current)?,
                    download: Stream::new(current)?,
                    event: Event::new(current)?,
                },
                functions: Functions::default(),
                staged_input: DeviceMemory::default(),
                staged_output: DeviceMemory::default(),
                relay: Relay::default(),
            })
        })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Runs `work` with the context pushed, for what involves no buffer.
    pub fn with_queue<R, E: From<Error>>(
        &self,
        work: impl FnOnce(&Queue) -> std::result::Result<R, E>,
    ) -> std::result::Result<R, E> {
        self.context.enter(|current| {
            work(&Queue { current, stream: &self.streams.work, functions: &self.functions })
        })
    }

    /// Pushes the context, lets `work` queue its kernels, waits until `output` is written, and pops.
    ///
    /// # Safety
    ///
    /// Planes on the device must be allocations of this context that hold `shapes`.
    pub unsafe fn process<E: From<Error>>(
        &mut self,
        shapes: &[PlaneShape],
        input: Planes<&[u8]>,
        output: Planes<&mut [u8]>,
        work: impl FnOnce(&mut DeviceFrame) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        self.context.enter(|current| {
            let queue = Queue { current, stream: &self.streams.work, functions: &self.functions };
            let stack = Stack::new(shapes);
            let relay = match input {
                Planes::Host { is_pinned: false, .. } => self.relay.room(&self.context, &stack),
                _ => None,
            };
            let input =
                Side::new(&queue, shapes, &stack, input, &mut self.staged_input, |slice| {
                    slice.as_ptr().cast_mut()
                })?;
            let output = Side::new(
                &queue,
                shapes,
                &stack,
                output,
                &mut self.staged_output,
                <[u8]>::as_mut_ptr,
            )?;
            let mut frame = DeviceFrame {
                queue,
                streams: &self.streams,
                shapes,
                input,
                output,
                relay,
                is_banded: false,
                is_idle: false,
            };
            work(&mut frame)?;
            Ok(frame.finish()?)
        })
    }
}

/// The input or the output.
struct Side {
    device: Vec<Plane<Address>>,
    /// Empty if the buffer itself is on the device.
    host: Vec<Plane<Location>>,
    /// For each plane, how many rows' copies are queued.
    rows_copied: Vec<usize>,
}

impl Side {
    fn new<Slice: AsRef<[u8]>>(
        queue: &Queue,
        shapes: &[PlaneShape],
        stack: &Stack,
        planes: Planes<Slice>,
        staging: &mut DeviceMemory,
        pointer: impl Fn(Slice) -> *mut u8,
    ) -> Result<Self> {
        let rows_copied = vec![0; shapes.len()];
        let planes = match planes {
            Planes::Device(device) => return Ok(Self { device, host: Vec::new(), rows_copied }),
            Planes::Host { planes, .. } => planes,
        };
        let locate = |(plane, shape): (Plane<Slice>, &PlaneShape)| {
            assert!(plane.data.as_ref().len() >= shape.span(plane.stride));
            Plane { data: Location::Host(pointer(plane.data)), stride: plane.stride }
        };
        let start = staging.reserve(queue, stack.bytes + OVERRUN_BYTES)?;
        let device = stack
            .planes
            .iter()
            .map(|plane| Plane { data: start + plane.data as Address, stride: plane.stride });
        Ok(Self {
            device: device.collect(),
            host: planes.into_iter().zip(shapes).map(locate).collect(),
            rows_copied,
        })
    }

    /// For each plane on the host, the rows below `ends` that have not been copied, which now count as copied.
    fn advance(&mut self, ends: &[usize]) -> Vec<(usize, Range<usize>)> {
        let step = |plane: usize| {
            let start = self.rows_copied[plane];
            self.rows_copied[plane] = start.max(ends[plane]);
            (plane, start..ends[plane])
        };
        (0..self.host.len()).map(step).filter(|(_, rows)| !rows.is_empty()).collect()
    }
}

/// A buffer while it is being processed.
pub struct DeviceFrame<'a> {
    pub queue: Queue<'a>,
    pub shapes: &'a [PlaneShape],
    streams: &'a Streams,
    input: Side,
    output: Side,
    relay: Option<Room<'a>>,
    /// Whether the copy streams are in use.
    is_banded: bool,
    is_idle: bool,
}

impl<'a> DeviceFrame<'a> {
    pub fn input(&self) -> &[Plane<Address>] {
        &self.input.device
    }

    pub fn output(&self) -> &[Plane<Address>] {
        &self.output.device
    }

    pub fn all_rows(&self) -> Vec<usize> {
        self.shapes.iter().map(|shape| shape.rows).collect()
    }

    /// Holds the work back until all that is on the context's blocking streams is done.
    pub fn follow_default_stream(&self) -> Result<()> {
        self.streams.work.follow(self.queue.current, None, &self.streams.event)
    }

    /// Makes the whole input ready for work that is queued next.
    pub fn upload_all(&mut self) -> Result<()> {
        self.upload(self.queue, &self.all_rows())
    }

    /// Calls `work` with ever more rows of each input plane, and at last with all. It queues what
    /// it can and returns how many rows of each output plane are then complete.
    pub fn in_bands(
        &mut self,
        mut work: impl FnMut(&Self, &[usize]) -> Result<Vec<usize>>,
    ) -> Result<()> {
        let Streams { work: work_stream, upload, download, event } = self.streams;
        let current: &Current = self.queue.current;
        let is_waiting = !self.input.host.is_empty() && self.input.rows_copied[0] == 0;
        let bands = (frame::packed_bytes(self.shapes) / BAND_BYTES).min(MOST_BANDS);
        if !is_waiting || bands < 2 || !current.context().device().can_overlap {
            self.upload_all()?;
            return work(self, &self.all_rows()).map(drop);
        }

        self.is_banded = true;
        for band in 1..=bands {
            // Multiples of 16 rows keep an array's bands aligned.
            let end = |shape: &PlaneShape| {
                (shape.rows * band / bands).next_multiple_of(16).min(shape.rows)
            };
            let available: Vec<_> = self.shapes.iter().map(end).collect();
            self.upload(Queue { stream: upload, ..self.queue }, &available)?;
            work_stream.follow(current, Some(upload), event)?;
            let complete = work(self, &available)?;
            download.follow(current, Some(work_stream), event)?;
            self.download(Queue { stream: download, ..self.queue }, &complete)?;
        }
        Ok(())
    }

    /// Queues a copy of input rows to the output.
    pub fn pass_through(&self, plane: usize, rows: Range<usize>) -> Result<()> {
        assert!(rows.end <= self.shapes[plane].rows);
        let (to, from) = (self.output()[plane].into(), self.input()[plane].into());
        // SAFETY: both planes hold their shape until `finish` or `drop` has waited.
        unsafe { self.queue.copy_rows(to, from, self.shapes[plane].row_bytes, rows) }
    }

    fn upload(&mut self, queue: Queue, ends: &[usize]) -> Result<()> {
        self.input.advance(ends).into_iter().try_for_each(|(plane, rows)| {
            let (mut from, row_bytes) = (self.input.host[plane], self.shapes[plane].row_bytes);
            // SAFETY: `Side::new` checked the slice, which stays borrowed until the wait. The relay
            // has the same shapes, and `advance` gives each row once.
            unsafe {
                if let Some(relay) = &self.relay {
                    from = relay.fill(&queue, plane, from, row_bytes, rows.clone())?;
                }
                queue.copy_rows(self.input.device[plane].into(), from, row_bytes, rows)
            }
        })
    }

    fn download(&mut self, queue: Queue, ends: &[usize]) -> Result<()> {
        self.output.advance(ends).into_iter().try_for_each(|(plane, rows)| {
            assert!(rows.end <= self.shapes[plane].rows);
            let (to, from) = (self.output.host[plane], self.output.device[plane].into());
            // SAFETY: as in `upload`.
            unsafe { queue.copy_rows(to, from, self.shapes[plane].row_bytes, rows) }
        })
    }

    fn finish(mut self) -> Result<()> {
        // The download stream follows the work, which follows the uploads.
        let stream = if self.is_banded { &self.streams.download } else { &self.streams.work };
        let last = Queue { stream, ..self.queue };
        self.download(last, &self.all_rows())?;
        last.wait()?;
        self.is_idle = true;
        Ok(())
    }
}

impl Drop for DeviceFrame<'_> {
    /// After a failure, copies may still be using the buffers that are about to be unmapped.
    fn drop(&mut self) {
        if !self.is_idle {
            for stream in [&self.streams.upload, &self.streams.work, &self.streams.download] {
                let _ = stream.wait(self.queue.current);
            }
        }
    }
}
