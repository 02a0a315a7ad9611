use std::sync::Arc;

use gst::prelude::*;
use gst::subclass::prelude::*;
use once_cell::sync::Lazy;

use super::settings::Settings;
use crate::elements::base::{self, Accepts, Base, Staged};

#[derive(Default)]
pub struct FftFilter {
    settings: Arc<Staged<Settings>>,
}

#[glib::object_subclass]
impl ObjectSubclass for FftFilter {
    const NAME: &'static str = "GstRsCudaFftFilter";
    type Type = super::FftFilter;
    type ParentType = Base;
}

impl ObjectImpl for FftFilter {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: Lazy<Vec<glib::ParamSpec>> = Lazy::new(Settings::param_specs);
        &PROPERTIES
    }

    fn set_property(&self, _: usize, value: &glib::Value, spec: &glib::ParamSpec) {
        self.settings.write(spec, |settings| settings.set(spec.name(), value));
    }

    fn property(&self, _: usize, spec: &glib::ParamSpec) -> glib::Value {
        self.settings.read(|settings| settings.get(spec.name()))
    }

    fn constructed(&self) {
        self.parent_constructed();
        self.obj().upcast_ref::<Base>().set_operation(self.settings.clone());
    }
}

impl ElementImpl for FftFilter {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: Lazy<gst::subclass::ElementMetadata> = Lazy::new(|| {
            gst::subclass::ElementMetadata::new(
                "CUDA FFT filter",
                "Filter/Effect/Video",
                "Filters video in the frequency domain: blurs, sharpens, removes stripes and undoes blur",
                base::AUTHOR,
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: Lazy<Vec<gst::PadTemplate>> =
            Lazy::new(|| base::pad_templates(Accepts::Video));
        &TEMPLATES
    }
}

base::inherit_base_transform!(FftFilter);
