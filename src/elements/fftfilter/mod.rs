//! `cudafftfilter`. Its kernels are in kernels/fftfilter/.

mod arrays;
mod band;
pub mod filter;
mod implied;
mod operation;
pub mod repair;
mod settings;

use gst::subclass::prelude::*;

use crate::base::{CudaElementImpl, Transform, inherit};

glib::wrapper! {
    pub struct CudaFftFilter(ObjectSubclass<CudaFftFilterImp>) @extends Transform, gst_base::BaseTransform, gst::Element, gst::Object;
}

#[derive(Default)]
pub struct CudaFftFilterImp;

#[glib::object_subclass]
impl ObjectSubclass for CudaFftFilterImp {
    const NAME: &'static str = "GstRsCudaFftFilter";
    type Type = CudaFftFilter;
    type ParentType = Transform;
}

impl CudaElementImpl for CudaFftFilterImp {
    type Operation = operation::FftFilter;
    const METADATA: [&str; 3] = [
        "CUDA FFT filter",
        "Filter/Effect/Video",
        "Filters video in the frequency domain: blurs, sharpens, removes stripes and undoes blur",
    ];
}

inherit!(CudaFftFilterImp: Transform);
