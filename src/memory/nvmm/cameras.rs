//! DeepStream's batch metadata, which says whose picture each surface of a batch is.

use std::collections::BTreeMap;
use std::ffi::c_int;

use crate::memory::Camera;

/// The start of `NvDsMeta`.
#[repr(C)]
struct Meta {
    _meta: gst::ffi::GstMeta,
    data: *const BatchMeta,
    _user_data: usize,
    kind: c_int,
}
const BATCH_META: c_int = 4097;

/// The start of `NvDsBatchMeta`.
#[repr(C)]
struct BatchMeta {
    _base_counts_and_pools: [usize; 12],
    frames: *const glib::ffi::GList,
}

/// The start of `NvDsFrameMeta`.
#[repr(C)]
struct FrameMeta {
    _base: [usize; 5],
    pad_index: u32,
    batch_id: u32,
    frame_number: i32,
    _times: [u64; 2],
    _source: [u32; 5],
    surface_index: u32,
}

/// Whose picture each surface is, by its place in the batch, as DeepStream's muxer has noted.
pub fn cameras(buffer: &gst::BufferRef) -> BTreeMap<usize, Camera> {
    let mut cameras = BTreeMap::new();
    for meta in buffer.iter_meta::<gst::Meta>().filter(|meta| meta.api().name() == "NvDsMetaAPI") {
        // SAFETY: a meta of that API is an `NvDsMeta`, and one of that kind leads to these structs.
        unsafe {
            let meta = &*meta.as_ptr().cast::<Meta>();
            let batch = if meta.kind == BATCH_META { meta.data.as_ref() } else { None };
            let first = batch.and_then(|batch| batch.frames.as_ref());
            for link in std::iter::successors(first, |link| link.next.as_ref()) {
                let frame = &*link.data.cast::<FrameMeta>();
                let camera = Camera {
                    id: (frame.pad_index, frame.surface_index),
                    frame: frame.frame_number,
                };
                cameras.insert(frame.batch_id as usize, camera);
            }
        }
    }
    cameras
}
