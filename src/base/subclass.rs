//! Makes a GObject class from an element's description.
//!
//! As with gst-libav's elements, the class is a bare subclass of a base. It adds a name, pads and
//! properties, and tells the base which description it came from.

use std::ffi::{CStr, c_void};

use glib::gobject_ffi::{self, GObjectClass};
use glib::translate::{IntoGlib, ToGlibPtr, from_glib};
use gst::prelude::*;

use super::aggregator::Aggregator;
use super::transform::Transform;
use crate::elements::combine::pad::WeightedPad;
use crate::format::caps;
use crate::memory::KINDS;
use crate::operation::Output;
use crate::operation::controls::Controls;

pub struct Element {
    pub name: &'static str,
    pub type_name: &'static CStr,
    pub long_name: &'static CStr,
    pub classification: &'static CStr,
    pub description: &'static CStr,
    pub sinks: Sinks,
    /// [`super::controls`] of its operation.
    pub controls: fn() -> Box<dyn Controls>,
}

/// An element's input pads, which decide its base.
#[derive(Clone, Copy, PartialEq)]
pub enum Sinks {
    One,
    OnRequest,
    /// On request, each with a `weight`.
    Weighted,
}

const AUTHOR: &CStr = c"The gst-plugin-cuda developers";

fn description_key() -> glib::Quark {
    glib::Quark::from_str("rscuda-element")
}

impl Element {
    pub fn register(&'static self, plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
        let base = match self.sinks {
            Sinks::One => Transform::static_type().into_glib(),
            _ => Aggregator::static_type().into_glib(),
        };
        let description = std::ptr::from_ref(self).cast::<c_void>();
        // SAFETY: the new class and its instances have the base's sizes, and `self` is never freed.
        let class = unsafe {
            let (mut sizes, mut info): (gobject_ffi::GTypeQuery, gobject_ffi::GTypeInfo) =
                std::mem::zeroed();
            gobject_ffi::g_type_class_ref(base);
            gobject_ffi::g_type_query(base, &mut sizes);
            (info.class_size, info.instance_size) =
                (sizes.class_size as u16, sizes.instance_size as u16);
            info.class_init = Some(class_init);
            info.class_data = description;
            let class =
                gobject_ffi::g_type_register_static(base, self.type_name.as_ptr(), &info, 0);
            gobject_ffi::g_type_set_qdata(
                class,
                description_key().into_glib(),
                description.cast_mut(),
            );
            from_glib(class)
        };
        gst::Element::register(Some(plugin), self.name, gst::Rank::NONE, class)
    }

    /// The description that `class`, or a class above it, was made from.
    pub(super) fn of(class: glib::Type) -> &'static Self {
        let described = |class: glib::Type| {
            // SAFETY: only `register` sets this key, to a `&'static Self`.
            unsafe {
                gobject_ffi::g_type_get_qdata(class.into_glib(), description_key().into_glib())
                    .cast::<Self>()
                    .as_ref()
            }
        };
        std::iter::successors(Some(class), |class| class.parent())
            .find_map(described)
            .expect("the bases are abstract")
    }

    fn pad_templates(&self, controls: &dyn Controls) -> [gst::PadTemplate; 2] {
        use gst::PadPresence::{Always, Request};
        let settings = controls.committed();
        let [mut inputs, others] = settings.accepts().caps(&KINDS);
        inputs.merge(others);
        let outputs = match settings.output(None) {
            Ok(Output::Arrays(_)) => caps::bytes(),
            _ => inputs.clone(),
        };
        let (plain, queued) = (gst::Pad::static_type(), gst_base::AggregatorPad::static_type());
        let (name, presence, sink_type, src_type) = match self.sinks {
            Sinks::One => ("sink", Always, plain, plain),
            Sinks::OnRequest => ("sink_%u", Request, queued, queued),
            Sinks::Weighted => ("sink_%u", Request, WeightedPad::static_type(), queued),
        };
        [
            gst::PadTemplate::with_gtype(
                name,
                gst::PadDirection::Sink,
                presence,
                &inputs,
                sink_type,
            ),
            gst::PadTemplate::with_gtype("src", gst::PadDirection::Src, Always, &outputs, src_type),
        ]
        .map(|template| template.expect("the caps are valid"))
    }
}

unsafe extern "C" fn class_init(class: *mut c_void, description: *mut c_void) {
    // SAFETY: GObject passes the new element class, and the data that `register` gave it.
    unsafe {
        let element = &*description.cast::<Element>();
        let controls = (element.controls)();
        let [long_name, classification, description, author] =
            [element.long_name, element.classification, element.description, AUTHOR]
                .map(CStr::as_ptr);
        gst::ffi::gst_element_class_set_static_metadata(
            class.cast(),
            long_name,
            classification,
            description,
            author,
        );
        for template in element.pad_templates(controls.as_ref()) {
            gst::ffi::gst_element_class_add_pad_template(class.cast(), template.to_glib_none().0);
        }

        // The base tells properties apart by their names, so its accessors serve these too.
        let base = &*gobject_ffi::g_type_class_peek_parent(class).cast::<GObjectClass>();
        let class = class.cast::<GObjectClass>();
        ((*class).set_property, (*class).get_property) = (base.set_property, base.get_property);
        for (id, spec) in (1..).zip(controls.properties()) {
            gobject_ffi::g_object_class_install_property(class, id, spec.to_glib_none().0);
        }
    }
}
