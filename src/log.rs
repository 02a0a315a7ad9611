//! The debug category that `GST_DEBUG=rscuda:4` turns on.

use once_cell::sync::Lazy;

pub static CAT: Lazy<gst::DebugCategory> = Lazy::new(|| {
    gst::DebugCategory::new("rscuda", gst::DebugColorFlags::empty(), Some("CUDA elements"))
});
