//! `cudadenoise`. Its kernels are in kernels/denoise/.
//!
//! Each channel keeps a running average of the frames so far, and for each block a state: the share of
//! one frame's noise that is left in it, and three numbers for a network to remember. For a new frame,
//! that average is moved along the motion. Both are cut into overlapping blocks of 8×8 and
//! cosine-transformed. Three small networks then set each block's gains from its energies in 16 bands:
//!
//! 1. *Blend* says how much of each coefficient's difference is real, and there the new frame wins.
//!    Later frames are blended in the same way.
//! 2. *Fade* takes out what does not stand out from the remaining noise. That is `quality=fast`.
//! 3. *Wiener* filters blocks that lie between the first ones, steered by that result. It also pulls each
//!    block's mean toward like ones on three rings round it, which removes noise coarser than a block.
//!
//! The average is never smoothed across the picture, so detail that noise hides in one frame emerges
//! over several. A frame that repeats the last exactly is left out of it, or its noise would emerge too.
//!
//! scripts/denoiser/ has the same arithmetic in JAX, to train the weights. Change the two together.
//!
//! | File | Job |
//! |---|---|
//! | `plan.rs` | Which components are filtered together |
//! | `tuning.rs` | The transform and the constants for motion, for both back ends |
//! | `noise/` | From patches to a model of the noise, by a fourth network |
//! | `layer.rs` | A network's layer on the host |
//! | `sequence.rs`, `field.rs` | What is kept, and the order of the steps |
//! | `tracker.rs` | The same for motion |
//! | `steps.rs`, `cpu/`, `gpu.rs` | The steps |

mod cpu;
mod field;
pub mod gpu;
mod layer;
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
