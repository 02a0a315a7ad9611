//! The BaseTransform that all elements share: back-end choice, memory, controllers and metas.
//!
//! An element supplies an [`Operation`], which holds its settings, and that makes a [`Processor`]
//! for each run.

mod allocator;
mod backend;
mod cuda_memory;
mod failure;
mod format;
mod imp;
mod mapping;
mod output;
mod position;
mod run;
mod sharing;
mod staged;

use std::sync::Arc;

use gst::subclass::prelude::*;
use gst_base::subclass::prelude::*;

pub use self::failure::Failure;
pub use self::format::{Accepts, Format, pad_templates, video_layout};
pub use self::mapping::Mapped;
pub use self::staged::Staged;
use crate::cuda::{self, DeviceFrame, Queue};
use crate::frame::{HostInput, HostOutput, PlaneShape, SampleType};

pub const AUTHOR: &str = "The gst-plugin-cuda developers";

glib::wrapper! {
    pub struct Base(ObjectSubclass<imp::Base>) @extends gst_base::BaseTransform, gst::Element, gst::Object;
}

// SAFETY: the class adds no virtual methods, and those that it skips keep the base class's.
unsafe impl<T: BaseTransformImpl> IsSubclassable<T> for Base {
    /// Skips BaseTransform's part. Chaining up through the subclass would answer each failure to
    /// start with a second, vague error.
    fn class_init(class: &mut glib::Class<Self>) {
        <gst::Element as IsSubclassable<T>>::class_init(class.upcast_ref_mut());
    }
}

impl Base {
    /// Called once, from the element's `constructed`.
    pub fn set_operation(&self, operation: Arc<dyn Operation>) {
        assert!(self.imp().operation.set(operation).is_ok());
    }
}

/// gstreamer-rs wants these of every subclass, though the base class does the work.
macro_rules! inherit_base_transform {
    ($element:ty) => {
        impl gst::subclass::prelude::GstObjectImpl for $element {}
        impl gst_base::subclass::prelude::BaseTransformImpl for $element {
            const MODE: gst_base::subclass::BaseTransformMode =
                gst_base::subclass::BaseTransformMode::NeverInPlace;
            const PASSTHROUGH_ON_SAME_CAPS: bool = false;
            const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;
        }
    };
}
pub(super) use inherit_base_transform;

pub trait Operation: staged::Commit + Send + Sync {
    fn start(self: Arc<Self>) -> Box<dyn Processor>;

    /// How to read bytes that have no type.
    fn untyped_samples(&self) -> SampleType {
        SampleType::F32
    }

    fn accepts_rgb(&self) -> bool {
        true
    }

    fn runs_on_cpu(&self) -> bool {
        true
    }
}

pub trait Processor: Send {
    /// Called with each context before its first buffer. Drops whatever was kept in another.
    fn use_gpu(&mut self, queue: &Queue) -> cuda::Result<()>;

    /// Writes every sample of the output, or fails.
    fn process(
        &mut self,
        buffer: &BufferInfo,
        memory: Memory,
        notices: &mut Vec<Notice>,
    ) -> Result<(), Failure>;

    /// Forgets what earlier buffers have shown.
    fn flush(&mut self) {}
}

pub struct BufferInfo<'a> {
    pub format: &'a Format,
    pub shapes: &'a [PlaneShape],
    /// Whether a frame's rows alternate between two fields.
    pub is_interlaced: bool,
    /// How many samples of an array came before this buffer.
    pub position: u64,
    /// How many buffers came before this one since the element started.
    pub number: u64,
    /// Stream time, or 0 where there is none.
    pub seconds: f64,
}

/// A buffer's input and output, where the back end in use can reach them.
pub enum Memory<'a, 'b> {
    Cpu(&'a HostInput<'b>, &'a mut HostOutput<'b>),
    Gpu(&'a mut DeviceFrame<'b>),
}

/// For the bus. Posted once no lock is held, since a handler may call back into the element.
pub enum Notice {
    Warning(String),
    Element(gst::Structure),
}
