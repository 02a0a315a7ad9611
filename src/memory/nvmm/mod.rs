//! `memory:NVMM`, the memory of a Jetson's cameras and codecs and of DeepStream.
//!
//! A buffer holds a description of its surfaces, in one of two forms that the caps do not tell apart. An
//! output takes its input's, or after other memory the platform's usual one. NVIDIA's libraries are opened at run time.

mod cameras;
mod nvbuffer;
mod nvbufsurface;
mod surface;

use self::nvbuffer::NvBuffer;
pub use self::nvbufsurface::FILES;
use self::nvbufsurface::{Batch, INSTALLED, NvBufSurface};
use self::surface::{FORMATS, refusal};
use super::{Home, Kind, Opening, Pool, PoolSpec, Surface, kind_of};
use crate::cuda::DeviceInfo;
use crate::failure::Result;
use crate::format::Format;

pub struct Nvmm;

/// What an output takes from its input.
#[derive(Clone, Copy, PartialEq)]
pub enum Likeness {
    NvBufSurface(Batch),
    NvBuffer {
        color_format: u32,
    },
    /// The input is in other memory.
    Nothing,
}

enum Described {
    NvBufSurface(NvBufSurface),
    NvBuffer(NvBuffer),
}

impl Described {
    /// NVIDIA's memory stays where it is when it is unmapped, and its own elements count on that.
    fn new(buffer: &gst::BufferRef) -> Result<Self> {
        let bytes = buffer.size();
        if let Some(mapped) = (buffer.n_memory() == 1).then(|| buffer.map_readable().ok()).flatten()
        {
            let start = mapped.as_ptr().cast_mut();
            // SAFETY: the memory has that many bytes, and each use of the result ends before the buffer does.
            unsafe {
                if let Some(surfaces) = NvBufSurface::at(start, bytes)? {
                    return Ok(Self::NvBufSurface(surfaces));
                }
                if let Some(surface) = NvBuffer::at(start, bytes)? {
                    return Ok(Self::NvBuffer(surface));
                }
            }
        }
        Err(refusal(format!(
            "buffer has {bytes} bytes, which is the size of no known NvBufSurface or NvBuffer"
        )))
    }
}

fn is_jetpack_4(device: &DeviceInfo) -> bool {
    device.is_integrated && device.driver_major < 11
}

fn name_of(format: &Format) -> &str {
    format.video.as_ref().expect("NVMM holds video").name()
}

impl Kind for Nvmm {
    fn feature(&self) -> Option<&'static str> {
        Some("memory:NVMM")
    }

    fn holds(&self, format: &str) -> bool {
        INSTALLED.is_some() && FORMATS.iter().any(|known| known.name == format)
    }

    fn is_usable(&self, device: Option<&DeviceInfo>) -> bool {
        device.is_some()
    }

    /// JetPack 4's nvvidconv takes NVMM whenever it can, which would move working pipelines off system memory.
    fn is_last_resort(&self, device: &DeviceInfo) -> bool {
        is_jetpack_4(device)
    }

    fn home_of(&self, buffer: &gst::BufferRef, device_id: Option<u32>) -> Result<Option<Home>> {
        let gpu_id = match Described::new(buffer)? {
            Described::NvBufSurface(surfaces) => surfaces.batch.gpu_id(),
            Described::NvBuffer(_) => None,
        };
        Ok(gpu_id.filter(|_| device_id.is_none()).map(Home::primary).transpose()?)
    }

    fn prefers_like_input(&self) -> bool {
        true
    }

    fn likeness(&self, input: &gst::BufferRef, formats: [&Format; 2]) -> Result<Option<Likeness>> {
        if kind_of(formats[0]).feature() != self.feature() {
            return Ok(Some(Likeness::Nothing));
        }
        Ok(Some(match Described::new(input)? {
            Described::NvBufSurface(surfaces) => Likeness::NvBufSurface(surfaces.batch),
            Described::NvBuffer(surface) => {
                Likeness::NvBuffer { color_format: surface.color_for(formats[0], formats[1])? }
            }
        }))
    }

    /// A surface's number for its format gives its range and matrix too, which caps may lack.
    fn label(
        &self,
        output: &mut gst::BufferRef,
        format: &Format,
        like: Option<&gst::BufferRef>,
    ) -> Result<()> {
        let Described::NvBufSurface(output) = Described::new(output)? else { return Ok(()) };
        // SAFETY: the output is borrowed exclusively.
        unsafe {
            match like.map(Described::new).transpose()? {
                Some(Described::NvBufSurface(input)) => {
                    output.label(|index| input.color_format(index))
                }
                _ => output.label(|_| surface::number_for(format)),
            }
        }
        Ok(())
    }

    fn has_better_pool(&self, _: Option<&Home>) -> bool {
        true
    }

    /// Only for outputs. NVIDIA's elements each fill a pool of their own.
    fn new_pool(&self, home: Option<&Home>, spec: PoolSpec) -> Result<Pool> {
        let device = home.ok_or_else(Pool::failure)?.context.device();
        match spec.likeness.ok_or_else(Pool::failure)? {
            Likeness::Nothing if is_jetpack_4(device) => {
                nvbuffer::new_pool(nvbuffer::color_of(spec.format)?, spec)
            }
            Likeness::Nothing => Batch::single(device, spec)?.new_pool(spec),
            Likeness::NvBufSurface(batch) => batch.new_pool(spec),
            Likeness::NvBuffer { color_format } => nvbuffer::new_pool(color_format, spec),
        }
    }

    unsafe fn open(&self, opening: Opening) -> Result<Vec<Surface>> {
        let (_, current) = opening.home.expect("NVMM is negotiated only on the GPU");
        // SAFETY: the caller's promise.
        unsafe {
            match Described::new(opening.buffer)? {
                Described::NvBufSurface(surfaces) => surfaces.open(current, opening),
                Described::NvBuffer(surface) => Ok(vec![surface.open(current, opening)?]),
            }
        }
    }
}
