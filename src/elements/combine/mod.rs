//! `cudacombine`. Its kernels are in kernels/combine/.

mod complex;
mod cpu;
pub mod gpu;
mod operation;
mod pad;
pub mod plan;
mod settings;

use gst::prelude::*;
use gst::subclass::prelude::*;

use crate::base::{Aggregator, CudaElementImpl, inherit};

glib::wrapper! {
    pub struct CudaCombine(ObjectSubclass<CudaCombineImp>) @extends Aggregator, gst_base::Aggregator, gst::Element, gst::Object, @implements gst::ChildProxy;
}

#[derive(Default)]
pub struct CudaCombineImp;

#[glib::object_subclass]
impl ObjectSubclass for CudaCombineImp {
    const NAME: &'static str = "GstRsCudaCombine";
    type Type = CudaCombine;
    type ParentType = Aggregator;
}

impl CudaElementImpl for CudaCombineImp {
    type Operation = operation::Combine;
    const METADATA: [&str; 3] = [
        "CUDA combine",
        "Filter/Editor/Video/Audio/Compositor",
        "Adds, subtracts, multiplies, divides or averages streams of video, audio or raw numbers, sample by sample",
    ];

    fn sink_pad_type() -> glib::Type {
        pad::WeightedPad::static_type()
    }
}

inherit!(CudaCombineImp: Aggregator);
