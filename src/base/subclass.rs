//! What an element gives its base class, and the methods that it then inherits.

use gst::prelude::*;
use gst::subclass::prelude::*;

use crate::format::caps;
use crate::memory::KINDS;
use crate::operation::properties::Property;
use crate::operation::{Negotiation, Operation, Output, Settings};
use crate::session::backend::Status;

pub const AUTHOR: &str = "The gst-plugin-cuda developers";

pub trait CudaElementImpl: ElementImpl {
    type Operation: Operation;

    /// Its long name, its classification and its description.
    const METADATA: [&str; 3];

    /// For an element with request pads.
    fn sink_pad_type() -> glib::Type {
        gst_base::AggregatorPad::static_type()
    }
}

type SettingsOf<T> = <<T as CudaElementImpl>::Operation as Operation>::Settings;

/// Those that all elements have, and then its own.
pub fn param_specs<T: CudaElementImpl>() -> Vec<glib::ParamSpec> {
    let own = SettingsOf::<T>::properties().iter().map(Property::spec);
    Status::rows().iter().map(Property::spec).chain(own).collect()
}

pub fn pad_templates<T: CudaElementImpl>() -> Vec<gst::PadTemplate> {
    use gst::PadDirection::{Sink, Src};
    use gst::PadPresence::{Always, Request};
    let settings = SettingsOf::<T>::default();
    let [mut inputs, others] = settings.accepts().caps(&KINDS);
    inputs.merge(others);
    let is_array = matches!(settings.output(None), Ok(Output::Arrays(_)));
    let outputs = if is_array { caps::arrays() } else { inputs.clone() };
    let queued = gst_base::AggregatorPad::static_type();
    let templates = match T::ParentType::static_type().is_a(gst_base::Aggregator::static_type()) {
        true => [
            gst::PadTemplate::with_gtype("sink_%u", Sink, Request, &inputs, T::sink_pad_type()),
            gst::PadTemplate::with_gtype("src", Src, Always, &outputs, queued),
        ],
        false => [
            gst::PadTemplate::new("sink", Sink, Always, &inputs),
            gst::PadTemplate::new("src", Src, Always, &outputs),
        ],
    };
    templates.map(|template| template.expect("the caps are valid")).into()
}

/// Implements the traits from `ObjectImpl` down to that of the base, for a [`CudaElementImpl`].
macro_rules! inherit {
    ($imp:ty: Transform) => {
        $crate::base::inherit!($imp, Transform);
        impl gst_base::subclass::prelude::BaseTransformImpl for $imp {
            const MODE: gst_base::subclass::BaseTransformMode =
                gst_base::subclass::BaseTransformMode::NeverInPlace;
            const PASSTHROUGH_ON_SAME_CAPS: bool = false;
            const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;
        }
    };
    ($imp:ty: Aggregator) => {
        $crate::base::inherit!($imp, Aggregator);
        impl gst_base::subclass::prelude::AggregatorImpl for $imp {}
    };
    ($imp:ty, $base:ident) => {
        const _: () = {
            use gst::prelude::*;
            use gst::subclass::ElementMetadata;
            use once_cell::sync::Lazy;
            use $crate::base::{subclass, $base};

            impl ObjectImpl for $imp {
                fn properties() -> &'static [glib::ParamSpec] {
                    static SPECS: Lazy<Vec<glib::ParamSpec>> =
                        Lazy::new(subclass::param_specs::<$imp>);
                    &SPECS
                }

                fn set_property(&self, id: usize, value: &glib::Value, _: &glib::ParamSpec) {
                    self.obj().upcast_ref::<$base>().core().set_property(id - 1, value);
                }

                fn property(&self, id: usize, _: &glib::ParamSpec) -> glib::Value {
                    self.obj().upcast_ref::<$base>().core().property(id - 1)
                }

                fn dispatch_properties_changed(&self, specs: &[glib::ParamSpec]) {
                    self.obj().upcast_ref::<$base>().core().commit_settings(specs);
                    self.parent_dispatch_properties_changed(specs);
                }
            }

            impl GstObjectImpl for $imp {}

            impl ElementImpl for $imp {
                fn metadata() -> Option<&'static ElementMetadata> {
                    static METADATA: Lazy<ElementMetadata> = Lazy::new(|| {
                        let [name, class, description] = <$imp>::METADATA;
                        ElementMetadata::new(name, class, description, subclass::AUTHOR)
                    });
                    Some(&METADATA)
                }

                fn pad_templates() -> &'static [gst::PadTemplate] {
                    static TEMPLATES: Lazy<Vec<gst::PadTemplate>> =
                        Lazy::new(subclass::pad_templates::<$imp>);
                    &TEMPLATES
                }
            }
        };
    };
}
pub(crate) use inherit;
