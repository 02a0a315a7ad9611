//! `cudakernel` and `cudakernelmux`. The headers that they give NVRTC are in kernels/kernel/.

mod code;
mod gpu;
mod nvrtc;
mod operation;
mod output;
mod plan;
mod request;
mod settings;
mod trial;

use gst::subclass::prelude::*;

use crate::base::{Aggregator, CudaElementImpl, Transform, inherit};

glib::wrapper! {
    pub struct CudaKernel(ObjectSubclass<CudaKernelImp>) @extends Transform, gst_base::BaseTransform, gst::Element, gst::Object;
}

#[derive(Default)]
pub struct CudaKernelImp;

#[glib::object_subclass]
impl ObjectSubclass for CudaKernelImp {
    const NAME: &'static str = "GstRsCudaKernel";
    type Type = CudaKernel;
    type ParentType = Transform;
}

impl CudaElementImpl for CudaKernelImp {
    type Operation = operation::UserKernel;
    const METADATA: [&str; 3] = [
        "CUDA kernel",
        "Filter/Effect/Video/Audio/Hardware",
        "Runs your own CUDA kernel or expression on each buffer",
    ];
}

inherit!(CudaKernelImp: Transform);

glib::wrapper! {
    pub struct CudaKernelMux(ObjectSubclass<CudaKernelMuxImp>) @extends Aggregator, gst_base::Aggregator, gst::Element, gst::Object, @implements gst::ChildProxy;
}

#[derive(Default)]
pub struct CudaKernelMuxImp;

#[glib::object_subclass]
impl ObjectSubclass for CudaKernelMuxImp {
    const NAME: &'static str = "GstRsCudaKernelMux";
    type Type = CudaKernelMux;
    type ParentType = Aggregator;
}

impl CudaElementImpl for CudaKernelMuxImp {
    type Operation = operation::UserKernel;
    const METADATA: [&str; 3] = [
        "CUDA kernel with several inputs",
        "Filter/Effect/Video/Audio/Hardware",
        "Runs your own CUDA kernel or expression on buffers from several streams",
    ];
}

inherit!(CudaKernelMuxImp: Aggregator);
