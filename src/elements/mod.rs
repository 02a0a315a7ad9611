//! The GStreamer side: properties, caps and buffers. No driver calls and no arithmetic.

mod add;
mod base;
mod fftfilter;
mod files;
mod kernel;
mod properties;

use glib::prelude::*;
use once_cell::sync::Lazy;

pub use base::video_layout;

pub static CAT: Lazy<gst::DebugCategory> = Lazy::new(|| {
    gst::DebugCategory::new("rscuda", gst::DebugColorFlags::empty(), Some("CUDA elements"))
});

pub fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    [
        ("cudaadd", add::Add::static_type()),
        ("cudafftfilter", fftfilter::FftFilter::static_type()),
        ("cudakernel", kernel::Kernel::static_type()),
    ]
    .into_iter()
    .try_for_each(|(name, element)| {
        gst::Element::register(Some(plugin), name, gst::Rank::NONE, element)
    })
}
