//! An input pad with a `weight`.

use std::sync::Mutex;

use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::subclass::prelude::*;
use once_cell::sync::Lazy;

use crate::operation::properties;

const DEFAULT_WEIGHT: f64 = 1.0;

glib::wrapper! {
    pub struct WeightedPad(ObjectSubclass<WeightedPadImp>) @extends gst_base::AggregatorPad, gst::Pad, gst::Object;
}

/// The weight of any pad, at a stream time in case it is animated.
pub fn weight_of(pad: &gst_base::AggregatorPad, time: Option<gst::ClockTime>) -> f64 {
    let Some(pad) = pad.downcast_ref::<WeightedPad>() else { return DEFAULT_WEIGHT };
    if let Some(time) = time {
        // It fails when a control source has no value for this time, which leaves the old one.
        let _ = pad.sync_values(time);
    }
    *pad.imp().0.lock().unwrap()
}

pub struct WeightedPadImp(Mutex<f64>);

#[glib::object_subclass]
impl ObjectSubclass for WeightedPadImp {
    const NAME: &'static str = "GstRsCudaWeightedPad";
    type Type = WeightedPad;
    type ParentType = gst_base::AggregatorPad;

    fn new() -> Self {
        Self(Mutex::new(DEFAULT_WEIGHT))
    }
}

impl ObjectImpl for WeightedPadImp {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: Lazy<[glib::ParamSpec; 1]> = Lazy::new(|| {
            let blurb = "Factor on this input, which counts from black (from neutral in chroma)";
            [properties::number("weight", "Weight", blurb, properties::ANY_FLOAT, DEFAULT_WEIGHT)]
        });
        &*PROPERTIES
    }

    fn set_property(&self, _: usize, value: &glib::Value, _: &glib::ParamSpec) {
        *self.0.lock().unwrap() = properties::get(value);
    }

    fn property(&self, _: usize, _: &glib::ParamSpec) -> glib::Value {
        self.0.lock().unwrap().to_value()
    }
}

impl GstObjectImpl for WeightedPadImp {}
impl PadImpl for WeightedPadImp {}
impl AggregatorPadImpl for WeightedPadImp {}
