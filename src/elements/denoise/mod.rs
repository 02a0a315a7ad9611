//! `cudadenoise`. Its kernels are in kernels/denoise/.
//!
//! Each channel keeps a running average of the frames so far, and for each block the share of one
//! frame's noise that is left in it. For a new frame, that average is moved along the motion. Both are
//! cut into overlapping blocks of 8×8 and cosine-transformed, and each coefficient is blended by a
//! Kalman gain: where the two differ by more than noise would, the new frame wins. Later frames are
//! blended in the same way. Then the coefficients that do not stand out from the remaining noise are
//! faded out. That is the result at `quality=fast`. Otherwise it steers a Wiener filter over blocks
//! that lie between the first ones.
//!
//! The average is never smoothed across the picture, so detail that noise hides in one frame emerges
//! over several. A frame that repeats the last exactly is left out of it, or its noise would emerge too.
//!
//! | File | Job |
//! |---|---|
//! | `plan.rs` | Which components are filtered together |
//! | `tuning.rs` | The transform and the fitted constants, for both back ends |
//! | `noise/` | From patches to a model of the noise |
//! | `sequence.rs`, `field.rs` | What is kept, and the order of the steps |
//! | `tracker.rs` | The same for motion |
//! | `steps.rs`, `cpu/`, `gpu.rs` | The steps |

mod cpu;
mod field;
pub mod gpu;
mod noise;
mod operation;
mod plan;
pub mod sequence;
mod settings;
mod steps;
mod tracker;
mod tuning;

use gst::subclass::prelude::*;

use crate::base::{CudaElementImpl, Transform, inherit};

glib::wrapper! {
    pub struct CudaDenoise(ObjectSubclass<CudaDenoiseImp>) @extends Transform, gst_base::BaseTransform, gst::Element, gst::Object;
}

#[derive(Default)]
pub struct CudaDenoiseImp;

#[glib::object_subclass]
impl ObjectSubclass for CudaDenoiseImp {
    const NAME: &'static str = "GstRsCudaDenoise";
    type Type = CudaDenoise;
    type ParentType = Transform;
}

impl CudaElementImpl for CudaDenoiseImp {
    type Operation = operation::Denoise;
    const METADATA: [&str; 3] = [
        "CUDA denoiser",
        "Filter/Effect/Video",
        "Measures the noise in video and removes it, along the motion and in the frequency domain",
    ];
}

inherit!(CudaDenoiseImp: Transform);
