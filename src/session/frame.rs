//! An open picture or array, which owns what keeps it open and so can wait in a window.

use std::slice;

use crate::cuda::{DeviceFrame, ParentOnly, Planes};
use crate::failure::Result;
use crate::format::Format;
use crate::layout::{Plane, swap_bytes};
use crate::memory::{Camera, Opening, Surface, kind_of};
use crate::operation::worker::CameraId;

pub struct Frame {
    pub(super) device: DeviceFrame,
    is_big_endian: bool,
    /// For the CPU, an input's planes if it is big-endian or its buffer has gone, in the host's byte order.
    copy: Vec<Vec<u8>>,
    surface: Surface,
    /// Set for an input, whose buffer must not go back to its pool while it is read.
    _buffer: Option<ParentOnly<gst::Buffer>>,
}

impl Frame {
    /// One for each picture in the buffer.
    ///
    /// # Safety
    ///
    /// The buffer must be `held`, or else outlive the frames. To write, nothing else may be using it.
    pub(super) unsafe fn open(opening: Opening, held: Option<&gst::Buffer>) -> Result<Vec<Self>> {
        let Opening { shapes, format: &Format { is_big_endian, .. }, .. } = opening;
        let frame = |surface: Surface| {
            let planes = surface.planes.clone();
            // SAFETY: `open` checked the shapes, and the frame drops the surface after this.
            let device = unsafe { DeviceFrame::new(shapes.to_vec(), planes, is_big_endian) };
            let _buffer = held.cloned().map(ParentOnly::new);
            Self { device, is_big_endian, copy: Vec::new(), surface, _buffer }
        };
        // SAFETY: the caller's promise.
        Ok(unsafe { kind_of(opening.format).open(opening) }?.into_iter().map(frame).collect())
    }

    /// How it reaches the GPU, for the log.
    pub(super) fn route(&self) -> &'static str {
        match self.surface.planes {
            Planes::Device(_) if self.surface.is_in_place => "in system memory, used where it lies",
            Planes::Device(_) => "on the device",
            Planes::Arrays(_) => "block-linear, and so copied on the device",
            Planes::Host { is_pinned: true, .. } => "in pinned memory",
            Planes::Host { .. } => "in pageable memory",
        }
    }

    pub(super) fn is_on_device(&self) -> bool {
        !matches!(self.surface.planes, Planes::Host { .. })
    }

    pub fn camera(&self) -> Option<Camera> {
        self.surface.camera
    }

    pub fn camera_id(&self) -> CameraId {
        self.surface.camera.map(|camera| camera.id)
    }

    /// Lets go of the buffer, once the frame has a copy of its own.
    pub(super) fn release_buffer(&mut self) {
        self.surface._hold = Box::new(());
        self._buffer = None;
    }

    pub(super) fn declare_written(&mut self) {
        if let Some(declare) = self.surface.when_written.take() {
            declare();
        }
    }

    fn host_planes(&self) -> impl Iterator<Item = (Plane<*mut u8>, usize)> {
        let Planes::Host { planes, .. } = &self.surface.planes else {
            unreachable!("without a GPU nothing is opened on the device");
        };
        planes
            .iter()
            .zip(self.device.shapes())
            .map(|(plane, shape)| (*plane, shape.span(plane.stride)))
    }

    /// What [`Self::read`] will allocate.
    pub(super) fn bytes_to_swap(&self) -> usize {
        let spans = self.host_planes().map(|(_, span)| span);
        spans.filter(|_| self.is_big_endian && self.copy.is_empty()).sum()
    }

    /// Does nothing the second time.
    pub(super) fn copy_on_host(&mut self) {
        if !self.copy.is_empty() {
            return;
        }
        let copy = |Plane { data, stride }: Plane<&[u8]>| {
            let mut bytes = data.to_vec();
            bytes.chunks_mut(stride).filter(|_| self.is_big_endian).for_each(swap_bytes);
            bytes
        };
        self.copy = self.planes_on_host().into_iter().map(copy).collect();
    }

    fn planes_on_host(&self) -> Vec<Plane<&[u8]>> {
        let locate = |(index, (Plane { data, stride }, span)): (usize, (Plane<*mut u8>, usize))| {
            // SAFETY: until there is a copy, the surface keeps each plane mapped.
            let original = || unsafe { slice::from_raw_parts(data, span) };
            Plane { data: self.copy.get(index).map_or_else(original, Vec::as_slice), stride }
        };
        self.host_planes().enumerate().map(locate).collect()
    }

    /// The planes on the host, in the host's byte order.
    pub fn read(&mut self) -> Vec<Plane<&[u8]>> {
        if self.is_big_endian {
            self.copy_on_host();
        }
        self.planes_on_host()
    }

    /// Lends the planes on the host, and then restores their byte order.
    ///
    /// # Safety
    ///
    /// The frame must have been opened for writing.
    pub(super) unsafe fn write<R>(&mut self, work: impl FnOnce(&mut [Plane<&mut [u8]>]) -> R) -> R {
        // SAFETY: the surface keeps each plane mapped, and they were checked to be apart.
        let locate = |(plane, span): (Plane<*mut u8>, usize)| unsafe {
            Plane { data: slice::from_raw_parts_mut(plane.data, span), stride: plane.stride }
        };
        let mut planes: Vec<_> = self.host_planes().map(locate).collect();
        let result = work(&mut planes);
        let shapes = self.device.shapes().iter().filter(|_| self.is_big_endian);
        for (Plane { data, stride }, shape) in planes.into_iter().zip(shapes) {
            data.chunks_mut(stride).for_each(|row| swap_bytes(&mut row[..shape.row_bytes]));
        }
        result
    }
}
