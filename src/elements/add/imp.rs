use std::sync::Arc;

use gst::prelude::*;
use gst::subclass::prelude::*;
use once_cell::sync::Lazy;

use crate::elements::base::{self, Accepts, Base, Staged};
use crate::elements::properties::{self, Assigned, List, SampleFormat, Text, get};

const DEFAULT_VALUE: f64 = 0.0;
const DEFAULT_WEIGHT: f64 = 1.0;

#[derive(Clone)]
pub struct Settings {
    pub value: f64,
    pub channel_values: List,
    pub operand_location: Text,
    pub operand: Option<Assigned<gst::Buffer>>,
    pub weight: f64,
    pub sample_format: SampleFormat,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            value: DEFAULT_VALUE,
            channel_values: List::default(),
            operand_location: Text::default(),
            operand: None,
            weight: DEFAULT_WEIGHT,
            sample_format: SampleFormat::default(),
        }
    }
}

#[derive(Default)]
pub struct Add {
    settings: Arc<Staged<Settings>>,
}

#[glib::object_subclass]
impl ObjectSubclass for Add {
    const NAME: &'static str = "GstRsCudaAdd";
    type Type = super::Add;
    type ParentType = Base;
}

impl ObjectImpl for Add {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: Lazy<Vec<glib::ParamSpec>> = Lazy::new(|| {
            let any_float = || f32::MIN.into()..=f32::MAX.into();
            vec![
                properties::number(
                    "value",
                    "Value",
                    "Added to luma, grey, R, G and B, or to every audio or array sample; never to chroma or alpha. In the format's own levels (0-255 at 8 bits, 0-1023 at 10)",
                    any_float(),
                    DEFAULT_VALUE,
                ),
                properties::list(
                    "channel-values",
                    "Channel values",
                    "One more constant for each of R, G, B or Y, U, V, or for each audio channel, in levels, as in \"<10,0,-2.5>\". Missing ones are 0 and extra ones are ignored",
                ),
                properties::text(
                    "operand-location",
                    "Operand file",
                    "The second array, at most 1 GiB. For video, a PNG, JPEG, TIFF or PGM picture of the frame's size, or one raw frame. Otherwise raw samples, read along the stream and repeated at their end",
                ),
                glib::ParamSpecBoxed::builder::<gst::Buffer>("operand")
                    .nick("Operand")
                    .blurb("The second array as a buffer in the negotiated layout. While set, it takes the place of operand-location")
                    .mutable_playing()
                    .build(),
                properties::number(
                    "weight",
                    "Weight",
                    "Factor on the operand, which counts from black (from neutral in chroma); -1 subtracts it, as for a dark frame",
                    any_float(),
                    DEFAULT_WEIGHT,
                ),
                SampleFormat::param_spec(),
            ]
        });
        &PROPERTIES
    }

    fn set_property(&self, _: usize, value: &glib::Value, spec: &glib::ParamSpec) {
        self.settings.write(spec, |settings| match spec.name() {
            "value" => settings.value = get(value),
            "channel-values" => settings.channel_values = List::from_value(value),
            "operand-location" => settings.operand_location = Text::from_value(value),
            "operand" => settings.operand = get::<Option<gst::Buffer>>(value).map(Assigned::new),
            "weight" => settings.weight = get(value),
            "sample-format" => settings.sample_format = get(value),
            name => unreachable!("{name} is not a property"),
        });
    }

    fn property(&self, _: usize, spec: &glib::ParamSpec) -> glib::Value {
        self.settings.read(|settings| match spec.name() {
            "value" => settings.value.to_value(),
            "channel-values" => settings.channel_values.to_value(),
            "operand-location" => settings.operand_location.to_value(),
            "operand" => settings.operand.as_deref().to_value(),
            "weight" => settings.weight.to_value(),
            "sample-format" => settings.sample_format.to_value(),
            name => unreachable!("{name} is not a property"),
        })
    }

    fn constructed(&self) {
        self.parent_constructed();
        self.obj().upcast_ref::<Base>().set_operation(self.settings.clone());
    }
}

impl ElementImpl for Add {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: Lazy<gst::subclass::ElementMetadata> = Lazy::new(|| {
            gst::subclass::ElementMetadata::new(
                "CUDA add",
                "Filter/Effect/Video/Audio",
                "Adds constants and a second array to video, audio or raw numbers: out = in + value + channel-values[c] + weight * operand",
                base::AUTHOR,
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: Lazy<Vec<gst::PadTemplate>> =
            Lazy::new(|| base::pad_templates(Accepts::VideoAndArrays));
        &TEMPLATES
    }
}

base::inherit_base_transform!(Add);
