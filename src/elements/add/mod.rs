//! `cudaadd`. Its kernels are in kernels/add/.

mod cpu;
mod flat;
pub mod gpu;
mod operand;
mod operation;
pub mod plan;
mod settings;

use gst::subclass::prelude::*;

use crate::base::{CudaElementImpl, Transform, inherit};

glib::wrapper! {
    pub struct CudaAdd(ObjectSubclass<CudaAddImp>) @extends Transform, gst_base::BaseTransform, gst::Element, gst::Object;
}

#[derive(Default)]
pub struct CudaAddImp;

#[glib::object_subclass]
impl ObjectSubclass for CudaAddImp {
    const NAME: &'static str = "GstRsCudaAdd";
    type Type = CudaAdd;
    type ParentType = Transform;
}

impl CudaElementImpl for CudaAddImp {
    type Operation = operation::Add;
    const METADATA: [&str; 3] = [
        "CUDA add",
        "Filter/Effect/Video/Audio",
        "Adds constants and a second array to video, audio or raw numbers: out = in + value + channel-values[c] + weight * operand. Corrects video by a flat field",
    ];
}

inherit!(CudaAddImp: Transform);
