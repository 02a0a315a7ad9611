//! What each kind of memory must do.

use super::libgstcuda::SharedContext;
use super::nvmm::Likeness;
use super::pool::{Pool, PoolSpec};
use crate::cuda::{Context, Current, DeviceInfo, Planes};
use crate::failure::Result;
use crate::format::Format;
use crate::layout::PlaneShape;

/// The context that an element works in.
#[derive(Clone, PartialEq)]
pub struct Home {
    pub context: Context,
    /// The same context as GStreamer knows it, if it does.
    pub shared: Option<SharedContext>,
}

impl Home {
    /// A primary context, which GStreamer does not know of yet.
    pub fn primary(device_id: u32) -> crate::cuda::Result<Self> {
        Ok(Self { context: Context::primary(device_id)?, shared: None })
    }

    /// Whether other elements leave work on CUDAMemory in streams of their own, as from GStreamer 1.24.
    pub fn has_neighbours_streams(&self) -> bool {
        self.shared.is_some() && gst::version().1 >= 24
    }

    pub fn shared(shared: SharedContext) -> crate::cuda::Result<Self> {
        Ok(Self { context: shared.context()?, shared: Some(shared) })
    }
}

/// One picture or array of a buffer, where a back end can reach it.
pub struct Surface {
    pub planes: Planes,
    /// Set where a buffer can hold the pictures of several.
    pub camera: Option<Camera>,
    /// Whether planes on the device are the buffer's own system memory.
    pub is_in_place: bool,
    /// Keeps `planes` valid.
    pub _hold: Box<dyn Send>,
    /// To be called once an output is complete.
    pub when_written: Option<Box<dyn FnOnce() + Send>>,
}

impl Surface {
    pub fn new(planes: Planes, hold: impl Send + 'static) -> Self {
        Self { planes, camera: None, is_in_place: false, _hold: Box::new(hold), when_written: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Camera {
    /// The muxer's pad, and which of that camera's views this is if it has several.
    pub id: (u32, u32),
    /// Its own count of frames, which starts again when another camera takes the pad.
    pub frame: i32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write {
        surfaces: usize,
        /// Whether downstream is ours, and takes a frame that is left on the device.
        hands_over: bool,
    },
}

/// How an operation's kernels treat a frame, which decides what system memory they can use where it lies.
#[derive(Clone, Copy, Default)]
pub struct KernelHabits {
    /// Whether they read each byte of an input once, and so need no cache.
    pub read_once: bool,
    /// Whether they may go past a frame's end, as a user's can.
    pub may_overrun: bool,
}

/// A buffer that is to be opened, and what it must hold.
#[derive(Clone, Copy)]
pub struct Opening<'a> {
    /// On the GPU, the element's context with the proof that it is current.
    pub home: Option<(&'a Home, &'a Current<'a>)>,
    pub buffer: &'a gst::BufferRef,
    pub format: &'a Format,
    pub shapes: &'a [PlaneShape],
    pub access: Access,
    pub habits: KernelHabits,
}

impl Opening<'_> {
    /// Kernels fault on a sample at an odd address. A user's may load a `float4`.
    pub fn alignment(&self) -> usize {
        if self.habits.may_overrun { 16 } else { self.format.layout.sample_type().bytes() }
    }
}

/// In all of these methods, `home` is `None` on the CPU.
pub trait Kind: Sync {
    /// The caps feature that names it.
    fn feature(&self) -> Option<&'static str>;

    /// Whether this machine has the libraries for it, and they can hold that raw video format.
    fn holds(&self, format: &str) -> bool;

    /// Whether an element that runs on `device`, or on the CPU, can offer it.
    fn is_usable(&self, device: Option<&DeviceInfo>) -> bool;

    /// Whether its buffers belong to the pipeline's `gst.cuda.context`.
    fn shares_context(&self) -> bool {
        false
    }

    /// Whether to leave it out wherever a neighbour could use another kind.
    fn is_last_resort(&self, _: &DeviceInfo) -> bool {
        false
    }

    /// The context in which a stream's first buffer can be used as it is, on that device if one is given.
    fn home_of(&self, _: &gst::BufferRef, _device_id: Option<u32>) -> Result<Option<Home>> {
        Ok(None)
    }

    /// Whether an output is of this kind, after an input of another, only if nothing else will do.
    fn prefers_like_input(&self) -> bool {
        false
    }

    /// What the pool for its outputs must have in common with an input. The formats are the input's and the output's.
    fn likeness(&self, _: &gst::BufferRef, _: [&Format; 2]) -> Result<Option<Likeness>> {
        Ok(None)
    }

    /// Sets what the memory itself says of an output's picture: as an input of that format and kind says, or else
    /// as the caps do.
    fn label(
        &self,
        _: &mut gst::BufferRef,
        _: &Format,
        _like: Option<&gst::BufferRef>,
    ) -> Result<()> {
        Ok(())
    }

    /// Whether a pool from [`Self::new_pool`] is better than any that a neighbour could have.
    fn has_better_pool(&self, home: Option<&Home>) -> bool;

    /// The pool has no limit on its number of buffers.
    fn new_pool(&self, home: Option<&Home>, spec: PoolSpec) -> Result<Pool>;

    /// Checks that the buffer holds those planes, and opens it.
    ///
    /// # Safety
    ///
    /// The buffer must outlive the surfaces. To write, nothing else may be using it.
    unsafe fn open(&self, opening: Opening) -> Result<Vec<Surface>>;
}
