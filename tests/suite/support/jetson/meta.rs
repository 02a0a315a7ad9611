//! DeepStream's metadata.

use crate::support::surfaces::At;

/// Attaches DeepStream's batch metadata, with each surface's pad and frame number.
pub fn add_batch_meta(buffer: &mut gst::Buffer, cameras: &[(u32, i32)]) {
    use gst::ffi::{GstBuffer, GstMeta};
    extern "C" fn copy(
        to: *mut GstBuffer,
        meta: *mut GstMeta,
        _: *mut GstBuffer,
        _: u32,
        _: *mut std::ffi::c_void,
    ) -> i32 {
        attach(to, At(meta.expose_provenance()).get(16));
        1
    }
    extern "C" fn init(_: *mut GstMeta, _: *mut std::ffi::c_void, _: *mut GstBuffer) -> i32 {
        1
    }
    fn attach(buffer: *mut GstBuffer, batch: usize) {
        static INFO: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        // SAFETY: this registers a meta of NvDsMeta's name and size, and adds one to a writable buffer.
        let meta = At(unsafe {
            let info = *INFO.get_or_init(|| {
                let api = gst::ffi::gst_meta_api_type_register(
                    c"NvDsMetaAPI".as_ptr(),
                    [c"nvdsmeta".as_ptr(), std::ptr::null()].as_mut_ptr(),
                );
                gst::ffi::gst_meta_register(
                    api,
                    c"NvDsMeta".as_ptr(),
                    72,
                    Some(init),
                    None,
                    Some(copy),
                )
                .expose_provenance()
            });
            gst::ffi::gst_buffer_add_meta(
                buffer,
                std::ptr::with_exposed_provenance(info),
                std::ptr::null_mut(),
            )
            .expose_provenance()
        });
        meta.set(16, batch);
        meta.set(32, 4097);
    }
    let leaked = || At(Box::into_raw(Box::new([0_u64; 16])).expose_provenance());
    let batch = leaked();
    for (index, (pad, number)) in cameras.iter().enumerate() {
        let (frame, link) = (leaked(), leaked());
        frame.set(40, [*pad, index as u32, *number as u32]);
        link.set(0, [frame.0, batch.get(96)]);
        batch.set(96, link.0);
    }
    attach(buffer.make_mut().as_mut_ptr(), batch.0);
}
