//! `cudafftfilter`.

mod band;
mod imp;
mod processor;
mod settings;

use super::base::Base;

glib::wrapper! {
    pub struct FftFilter(ObjectSubclass<imp::FftFilter>) @extends Base, gst_base::BaseTransform, gst::Element, gst::Object;
}
