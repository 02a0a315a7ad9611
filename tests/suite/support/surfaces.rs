//! Frames in NVMM buffers, whoever made those. The offsets are from nvbufsurface.h.

use glib::translate::from_glib_full;
use gst::prelude::*;

use super::driver::{self, out, succeed};
use super::formats::describe;
use super::jetson::nvbuffer;
use super::{Frame, bytes_of};

pub const FEATURE: &str = "memory:NVMM";
pub const FORMATS: [&str; 13] = [
    "NV12",
    "I420",
    "P010_10LE",
    "Y42B",
    "Y444",
    "UYVY",
    "YUY2",
    "RGBA",
    "BGRx",
    "RGB",
    "BGR",
    "GRAY8",
    "GRAY16_LE",
];

// In the header.
pub const BATCH_SIZE: usize = 4;
pub const FILLED: usize = 8;
pub const MEMORY_TYPE: usize = 16;
pub const SURFACES: usize = 24;
// In a surface's parameters.
pub const COLOR_FORMAT: usize = 12;
pub const LAYOUT: usize = 16;
pub const DESCRIPTOR: usize = 24;
pub const DATA: usize = 40;
pub const PLANE_COUNT: usize = 48;
pub const PLANE_HEIGHTS: usize = 68;
pub const PITCHES: usize = 84;
pub const OFFSETS: usize = 100;
pub const EGL_IMAGE: usize = 312;

/// A C struct.
#[derive(Clone, Copy)]
pub struct At(pub usize);

impl At {
    pub fn get<T>(self, offset: usize) -> T {
        // SAFETY: tests ask only for the fields of live structs.
        unsafe { std::ptr::with_exposed_provenance::<T>(self.0 + offset).read() }
    }

    pub fn set<T>(self, offset: usize, value: T) {
        // SAFETY: as above.
        unsafe { std::ptr::with_exposed_provenance_mut::<T>(self.0 + offset).write(value) }
    }
}

pub fn header(buffer: &gst::BufferRef) -> At {
    At(buffer.map_readable().unwrap().as_ptr().expose_provenance())
}

fn is_older(buffer: &gst::BufferRef) -> bool {
    buffer.size() == nvbuffer::BYTES
}

/// Type 0 is the platform's default.
pub fn is_jetsons(memory_type: u32) -> bool {
    let mut is_integrated = 0_i32;
    succeed("cuDeviceGetAttribute", &[out(&mut is_integrated), 18, 0]);
    memory_type == 4 || memory_type == 0 && is_integrated != 0
}

pub fn params(buffer: &gst::BufferRef, index: usize) -> At {
    if is_older(buffer) {
        return nvbuffer::look_into(buffer).0;
    }
    At(header(buffer).get::<usize>(SURFACES) + index * if buffer.size() == 64 { 384 } else { 416 })
}

pub fn caps(info: &gst_video::VideoInfo) -> gst::Caps {
    let mut caps = info.to_caps().unwrap();
    caps.make_mut().set_features(0, Some(gst::CapsFeatures::new([FEATURE])));
    caps
}

/// For each plane: samples in a row, bytes in a sample, and rows.
pub fn plane_sizes(info: &gst_video::VideoInfo) -> Vec<[usize; 3]> {
    let (format, frame) = (describe(info.name()).unwrap(), Frame::new(info, |_, _, _| 0.0));
    let size = |plane: usize| {
        let inside =
            format.places.iter().zip(&frame.channels).filter(|(place, _)| place[0] == plane);
        inside
            .map(|(place, channel)| {
                [channel.width * place[2], format.bits.div_ceil(8) as usize, channel.height]
            })
            .max()
            .unwrap()
    };
    (0..info.n_planes() as usize).map(size).collect()
}

pub fn in_primary_context<R>(work: impl FnOnce() -> R) -> R {
    let mut context = 0_usize;
    succeed("cuDevicePrimaryCtxRetain", &[out(&mut context), 0]);
    succeed("cuCtxPushCurrent_v2", &[context]);
    let result = work();
    succeed("cuCtxPopCurrent_v2", &[out(&mut context)]);
    result
}

/// Between a frame's bytes, laid out as `info` says, and a surface.
fn copy(
    info: &gst_video::VideoInfo,
    bytes: &mut [u8],
    buffer: &gst::BufferRef,
    index: usize,
    is_upload: bool,
) {
    let memory_type = if is_older(buffer) { 4 } else { header(buffer).get::<u32>(MEMORY_TYPE) };
    let params = params(buffer, index);
    in_primary_context(|| {
        for (plane, [samples, sample_bytes, rows]) in plane_sizes(info).into_iter().enumerate() {
            let [offset, pitch] =
                [OFFSETS, PITCHES].map(|field| params.get::<u32>(field + 4 * plane) as usize);
            // The stand-in keeps a Jetson's planes, which only EGL should find, behind the descriptor.
            let address = if is_jetsons(memory_type) {
                At(params.get(DESCRIPTOR)).get(8 * plane)
            } else {
                params.get::<usize>(DATA) + offset
            };
            let kind = if memory_type == 1 { 1 } else { 2 + params.get::<u32>(LAYOUT) as usize };
            let surface = [0, 0, kind, address, address, address, pitch];
            let host = [
                0,
                0,
                1,
                out(&mut bytes[info.offset()[plane]]),
                0,
                0,
                info.stride()[plane] as usize,
            ];
            let sides = if is_upload { [host, surface] } else { [surface, host] };
            let mut description = [sides.as_flattened(), &[samples * sample_bytes, rows]].concat();
            succeed("cuMemcpy2D_v2", &[out(&mut description[0])]);
        }
        succeed("cuCtxSynchronize", &[]);
    });
}

pub fn frames_in(info: &gst_video::VideoInfo, buffer: &gst::BufferRef) -> Vec<Frame> {
    let frame = |index: u32| {
        let mut bytes = vec![0; info.size()];
        copy(info, &mut bytes, buffer, index as usize, false);
        Frame::from_buffer(info, &gst::Buffer::from_slice(bytes))
    };
    (0..if is_older(buffer) { 1 } else { header(buffer).get(FILLED) }).map(frame).collect()
}

/// From `gst_nvds_buffer_pool_new`, NVIDIA's or the stand-in's.
pub struct Pool(gst::BufferPool);

impl Pool {
    pub fn new(
        info: &gst_video::VideoInfo,
        memory_type: u32,
        batch_size: u32,
        is_block_linear: bool,
    ) -> Self {
        Self::configured(info, [memory_type, batch_size, 0], [is_block_linear, false])
    }

    /// Of a Jetson's single block-linear frames, as a camera or decoder has, or of JetPack 4's older ones.
    pub fn of_at_most(info: &gst_video::VideoInfo, buffers: u32, is_older: bool) -> Self {
        let pool = Self::configured(info, [4, 1, buffers], [true, is_older]);
        // SAFETY: the pool is alive. nvvidconv never sinks its own.
        unsafe { glib::gobject_ffi::g_object_force_floating(pool.0.as_ptr().cast()) };
        pool
    }

    fn configured(
        info: &gst_video::VideoInfo,
        [memory_type, batch_size, most]: [u32; 3],
        [is_block_linear, is_older]: [bool; 2],
    ) -> Self {
        let names = ["libnvdsbufferpool.so.1.0.0", "libnvdsbufferpool.so"];
        let library =
            names.map(driver::open).into_iter().find(|library| !library.is_null()).unwrap();
        let address = driver::call_in(library, "gst_nvds_buffer_pool_new", &[]).unwrap() as usize;
        // SAFETY: it returns a new pool.
        let pool: gst::BufferPool = unsafe {
            let pool = std::ptr::with_exposed_provenance_mut::<gst::ffi::GstBufferPool>(address);
            glib::gobject_ffi::g_object_ref_sink(pool.cast());
            from_glib_full(pool)
        };
        let mut config = pool.config();
        config.set_params(Some(&caps(info)), 72, 0, most);
        [("memtype", memory_type), ("gpu-id", 0), ("batch-size", batch_size)]
            .into_iter()
            .for_each(|(name, value)| config.set(name, value));
        config.set("block-linear", is_block_linear);
        config.set("older", is_older);
        pool.set_config(config).unwrap();
        pool.set_active(true).unwrap();
        Self(pool)
    }

    /// How many buffers it could give at once, if it has a limit.
    pub fn free_buffers(&self) -> usize {
        let at_once =
            gst::BufferPoolAcquireParams::with_flags(gst::BufferPoolAcquireFlags::DONTWAIT);
        std::iter::from_fn(|| self.0.acquire_buffer(Some(&at_once)).ok()).collect::<Vec<_>>().len()
    }

    pub fn holding(&self, frames: &[&Frame]) -> gst::Buffer {
        let buffer = self.0.acquire_buffer(None).unwrap();
        if !is_older(&buffer) {
            header(&buffer).set(FILLED, frames.len() as u32);
        }
        for (index, frame) in frames.iter().enumerate() {
            copy(&frame.info, &mut bytes_of(&frame.to_buffer()), &buffer, index, true);
        }
        buffer
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.set_active(false).unwrap();
    }
}
