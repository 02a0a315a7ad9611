//! `memory:CUDAMemory`, the memory of GStreamer's nvcodec elements.

use super::libgstcuda::{self, GstCuda};
use super::mapping::Mapped;
use super::system::System;
use super::{Access, Home, Kind, Opening, Pool, PoolSpec, SharedContext, Surface};
use crate::cuda::DeviceInfo;
use crate::failure::Result;

/// What GStreamer's allocator has taken since each minor version. It aborts on any other format.
const FORMATS: [(u32, &str); 3] = [
    (
        22,
        "NV12 NV21 I420 YV12 Y42B Y444 YUY2 UYVY P010_10LE P016_LE I420_10LE I422_10LE I422_12LE Y444_16LE \
          RGBA BGRA ARGB ABGR RGBx BGRx RGB BGR RGBP BGRP GBR GBRA",
    ),
    (24, "P012_LE I420_12LE Y444_10LE Y444_12LE GBR_10LE GBR_12LE GBR_16LE"),
    (26, "VUYA"),
];

pub struct CudaMemory;

/// With the library, which is ready wherever there is such a context.
fn shared(home: Option<&Home>) -> Option<(&'static GstCuda, &SharedContext)> {
    GstCuda::get(home?.context.device()).zip(home?.shared.as_ref())
}

impl Kind for CudaMemory {
    fn feature(&self) -> Option<&'static str> {
        Some("memory:CUDAMemory")
    }

    fn holds(&self, format: &str) -> bool {
        let known = FORMATS.iter().filter(|(since, _)| gst::version().1 >= *since);
        libgstcuda::is_installed()
            && known.flat_map(|(_, names)| names.split(' ')).any(|name| name == format)
    }

    fn is_usable(&self, device: Option<&DeviceInfo>) -> bool {
        device.and_then(GstCuda::get).is_some()
    }

    fn shares_context(&self) -> bool {
        true
    }

    /// An application may feed memory from a context that it has told nobody of.
    fn home_of(&self, buffer: &gst::BufferRef, device_id: Option<u32>) -> Result<Option<Home>> {
        let shared = SharedContext::of(buffer)
            .filter(|shared| device_id.is_none_or(|id| id == shared.device_id()));
        Ok(shared.map(Home::shared).transpose()?)
    }

    fn has_better_pool(&self, _: Option<&Home>) -> bool {
        true
    }

    fn new_pool(&self, home: Option<&Home>, spec: PoolSpec) -> Result<Pool> {
        let (library, context) = shared(home).ok_or_else(Pool::failure)?;
        Pool::new(library.new_pool(context), "CUDA memory", spec, None, &[])
    }

    unsafe fn open(&self, opening: Opening) -> Result<Vec<Surface>> {
        let Opening { home, buffer, format, access, .. } = opening;
        let is_at_home = |(_, context): &(_, &SharedContext)| {
            SharedContext::of(buffer).as_ref() == Some(context)
        };
        let Some((library, _)) = shared(home.map(|(home, _)| home)).filter(is_at_home) else {
            // A stray from another context, or from none, comes by way of the host.
            // SAFETY: the caller's promise.
            return unsafe { System.open(opening) };
        };
        // SAFETY: the caller's promise.
        let mapped = unsafe { Mapped::new(opening, libgstcuda::MAP_FLAG) }?;
        if access == Access::Read {
            library.wait_for(buffer);
        }
        Ok(vec![mapped.on_device(format.layout.sample_type().bytes())?])
    }
}
