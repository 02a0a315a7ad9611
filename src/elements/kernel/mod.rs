//! `cudakernel`.

mod code;
mod imp;
mod processor;

use super::base::Base;

glib::wrapper! {
    pub struct Kernel(ObjectSubclass<imp::Kernel>) @extends Base, gst_base::BaseTransform, gst::Element, gst::Object;
}
