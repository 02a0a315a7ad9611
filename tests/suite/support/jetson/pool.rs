//! libnvdsbufferpool.

use std::sync::atomic::Ordering::SeqCst;

use glib::translate::IntoGlibPtr;
use gst::prelude::*;
use gst::subclass::prelude::*;

use super::{HEADER_BYTES, SURFACES_ALIVE, Surface, must_fail, params_bytes};
use crate::support::driver::{out, succeed};
use crate::support::surfaces::*;

pub extern "C" fn new_pool(_: usize, _: usize, _: usize, _: usize) -> usize {
    let pool: *mut gst::ffi::GstBufferPool =
        glib::Object::new::<FakePool>().upcast::<gst::BufferPool>().into_glib_ptr();
    // SAFETY: the pool is alive. NVIDIA's comes floating too.
    unsafe { glib::gobject_ffi::g_object_force_floating(pool.cast()) };
    pool.expose_provenance()
}

/// A batch, as the memory of a buffer.
pub struct Batch {
    header: Box<[u64; 9]>,
    pub params: Vec<u64>,
    /// For each surface, its planes' addresses or arrays.
    planes: Vec<[usize; 3]>,
    is_block_linear: bool,
}

impl Batch {
    pub fn new(
        info: &gst_video::VideoInfo,
        size: u32,
        memory_type: u32,
        is_block_linear: bool,
    ) -> Self {
        let mut batch = Self {
            header: Box::default(),
            params: vec![0; size as usize * params_bytes() / 8],
            planes: vec![[0; 3]; size as usize],
            is_block_linear,
        };
        let header = At(batch.header.as_mut_ptr().expose_provenance());
        header.set(BATCH_SIZE, size);
        header.set(MEMORY_TYPE, memory_type);
        header.set(SURFACES, batch.params.as_mut_ptr());
        let numbers = [33, 2, 38, 46, 18, 10, 14, 19, 24, 27, 28, 1, 92_u32];
        for index in 0..size as usize {
            let params = At(header.get::<usize>(SURFACES) + index * params_bytes());
            params.set(0, [info.width(), info.height()]);
            params.set(
                COLOR_FORMAT,
                numbers[FORMATS.iter().position(|name| *name == info.name()).unwrap()],
            );
            params.set(LAYOUT, u32::from(is_block_linear));
            params.set(PLANE_COUNT, info.n_planes());
            in_primary_context(|| batch.allocate(index, params, info, memory_type));
            SURFACES_ALIVE
                .lock()
                .unwrap()
                .insert(params.get(DESCRIPTOR), Surface { params, images: 0, registrations: 0 });
        }
        batch
    }

    fn allocate(
        &mut self,
        index: usize,
        params: At,
        info: &gst_video::VideoInfo,
        memory_type: u32,
    ) {
        let (planes, mut bytes) = (&mut self.planes[index], 0);
        for (plane, [samples, sample_bytes, rows]) in plane_sizes(info).into_iter().enumerate() {
            // Each plane has a pitch of its own.
            let pitch = (samples * sample_bytes).next_multiple_of(64) + 64 * plane;
            [(PLANE_HEIGHTS, rows), (PITCHES, pitch), (OFFSETS, bytes)]
                .into_iter()
                .for_each(|(field, value)| params.set(field + 4 * plane, value as u32));
            planes[plane] = bytes;
            bytes += pitch * rows;
            if self.is_block_linear {
                let channels = if plane == 1 && info.n_planes() == 2 { 2 } else { 1 };
                let mut description = [samples / channels, rows, sample_bytes | channels << 32];
                succeed("cuArrayCreate_v2", &[out(&mut planes[plane]), out(&mut description)]);
            }
        }
        if !self.is_block_linear {
            let mut start = 0_usize;
            succeed("cuMemAlloc_v2", &[out(&mut start), bytes]);
            planes.iter_mut().for_each(|plane| *plane += start);
            params.set(DATA, if is_jetsons(memory_type) { 0xdead } else { start });
        }
        params.set(DESCRIPTOR, planes.as_ptr());
        params.set(DATA - 8, bytes as u32);
    }
}

impl AsMut<[u8]> for Batch {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: the header has 72 bytes.
        unsafe {
            std::slice::from_raw_parts_mut(
                self.header.as_mut_ptr().cast(),
                HEADER_BYTES.load(SeqCst),
            )
        }
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        for planes in &self.planes {
            let state = SURFACES_ALIVE.lock().unwrap().remove(&planes.as_ptr().addr()).unwrap();
            assert_eq!((state.images, state.registrations), (0, 0), "a surface was freed in use");
            in_primary_context(|| match self.is_block_linear {
                true => planes
                    .iter()
                    .filter(|array| **array != 0)
                    .for_each(|array| succeed("cuArrayDestroy", &[*array])),
                false => succeed("cuMemFree_v2", &[planes[0]]),
            });
        }
    }
}

glib::wrapper! {
    pub struct FakePool(ObjectSubclass<FakePoolImp>) @extends gst::BufferPool, gst::Object;
}

#[derive(Default)]
pub struct FakePoolImp;

#[glib::object_subclass]
impl ObjectSubclass for FakePoolImp {
    const NAME: &'static str = "StandInNvDsBufferPool";
    type Type = FakePool;
    type ParentType = gst::BufferPool;
}

impl ObjectImpl for FakePoolImp {}
impl GstObjectImpl for FakePoolImp {}

impl BufferPoolImpl for FakePoolImp {
    fn set_config(&self, config: &mut gst::BufferPoolConfigRef) -> bool {
        // A pool discards buffers that are not of its size.
        let (caps, _, least, most) = config.params().unwrap();
        let is_older = config.get("older").unwrap_or(false);
        let bytes = if is_older { super::nvbuffer::BYTES } else { HEADER_BYTES.load(SeqCst) };
        config.set_params(caps.as_ref(), bytes as u32, least, most);
        self.parent_set_config(config)
    }

    fn alloc_buffer(
        &self,
        _: Option<&gst::BufferPoolAcquireParams>,
    ) -> Result<gst::Buffer, gst::FlowError> {
        if must_fail() {
            return Err(gst::FlowError::Error);
        }
        let config = self.obj().config();
        let info = gst_video::VideoInfo::from_caps(&config.params().unwrap().0.unwrap()).unwrap();
        let [size, memory_type] = ["batch-size", "memtype"].map(|name| config.get(name).unwrap());
        let is_block_linear = config.get("block-linear").unwrap_or(false);
        Ok(match config.get("older").unwrap_or(false) {
            true => super::nvbuffer::new_buffer(&info, is_block_linear),
            false => {
                gst::Buffer::from_mut_slice(Batch::new(&info, size, memory_type, is_block_linear))
            }
        })
    }
}
