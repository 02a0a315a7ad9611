//! Streams and the events that order them.

use std::ptr;

use cust::event::EventFlags;
use cust::stream::StreamFlags;
use cust::sys;

use super::context::Handle;
use super::driver::call;
use super::{Context, Current, Result};

pub struct Stream {
    context: Context,
    handle: Handle<sys::CUstream_st>,
}

impl Stream {
    /// It neither waits for a neighbour's work on the default stream nor holds that up.
    pub fn new(current: &Current) -> Result<Self> {
        Self::with_flags(current, StreamFlags::NON_BLOCKING)
    }

    /// One whose work starts only when the default stream's is done.
    pub fn blocking(current: &Current) -> Result<Self> {
        Self::with_flags(current, StreamFlags::DEFAULT)
    }

    fn with_flags(current: &Current, flags: StreamFlags) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: a context is current and the pointer is to a local.
        call(unsafe { sys::cuStreamCreate(&mut handle, flags.bits()) })?;
        Ok(Self { context: current.context().clone(), handle: Handle(handle) })
    }

    /// The handle, for a call in the stream's own context.
    pub(super) fn raw(&self, current: &Current) -> sys::CUstream {
        assert!(*current.context() == self.context, "a stream strayed into another context");
        self.handle.0
    }

    pub fn wait(&self, current: &Current) -> Result<()> {
        // SAFETY: the stream is alive and its context is current.
        call(unsafe { sys::cuStreamSynchronize(self.raw(current)) })
    }

    /// Holds this stream's later work until all that `other` has now is done.
    /// `None` is the default stream.
    pub fn follow(&self, current: &Current, other: Option<&Self>, event: &Event) -> Result<()> {
        // SAFETY: all three are alive and their context is current. A wait refers to the record
        // before it, so the event is free for reuse at once.
        unsafe {
            call(sys::cuEventRecord(
                event.handle.0,
                other.map_or(ptr::null_mut(), |other| other.raw(current)),
            ))?;
            call(sys::cuStreamWaitEvent(self.raw(current), event.handle.0, 0))
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is ours and is not used again.
        self.context.release(|| unsafe { sys::cuStreamDestroy_v2(self.handle.0) });
    }
}

pub struct Event {
    context: Context,
    handle: Handle<sys::CUevent_st>,
}

impl Event {
    pub fn new(current: &Current) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: a context is current and the pointer is to a local.
        call(unsafe { sys::cuEventCreate(&mut handle, EventFlags::DISABLE_TIMING.bits()) })?;
        Ok(Self { context: current.context().clone(), handle: Handle(handle) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is ours and is not used again.
        self.context.release(|| unsafe { sys::cuEventDestroy_v2(self.handle.0) });
    }
}
