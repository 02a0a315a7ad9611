//! An input pad with a `weight`.

use std::sync::Mutex;

use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::subclass::prelude::*;
use once_cell::sync::Lazy;

use crate::operation::properties::{ANY_FLOAT, table};

#[derive(Clone, Copy)]
struct Settings {
    weight: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { weight: 1.0 }
    }
}

impl Settings {
    table! { Settings:
        weight: number("weight", "Weight",
            "Factor on this input, which counts from black (from neutral in chroma)", ANY_FLOAT),
    }
}

glib::wrapper! {
    pub struct WeightedPad(ObjectSubclass<WeightedPadImp>) @extends gst_base::AggregatorPad, gst::Pad, gst::Object;
}

pub fn weight_of(pad: &gst::Pad) -> f64 {
    let pad: &WeightedPad = pad.downcast_ref().expect("that is the template's type");
    pad.imp().0.lock().unwrap().weight
}

#[derive(Default)]
pub struct WeightedPadImp(Mutex<Settings>);

#[glib::object_subclass]
impl ObjectSubclass for WeightedPadImp {
    const NAME: &'static str = "GstRsCudaWeightedPad";
    type Type = WeightedPad;
    type ParentType = gst_base::AggregatorPad;
}

impl ObjectImpl for WeightedPadImp {
    fn properties() -> &'static [glib::ParamSpec] {
        static SPECS: Lazy<[glib::ParamSpec; 1]> = Lazy::new(|| [Settings::properties()[0].spec()]);
        &*SPECS
    }

    fn set_property(&self, _: usize, value: &glib::Value, _: &glib::ParamSpec) {
        (Settings::properties()[0].set)(&mut self.0.lock().unwrap(), value);
    }

    fn property(&self, _: usize, _: &glib::ParamSpec) -> glib::Value {
        self.0.lock().unwrap().weight.to_value()
    }
}

impl GstObjectImpl for WeightedPadImp {}
impl PadImpl for WeightedPadImp {}
impl AggregatorPadImpl for WeightedPadImp {}
