//! `cudaadd`.

mod imp;
mod operand;
mod processor;

use super::base::Base;

glib::wrapper! {
    pub struct Add(ObjectSubclass<imp::Add>) @extends Base, gst_base::BaseTransform, gst::Element, gst::Object;
}
