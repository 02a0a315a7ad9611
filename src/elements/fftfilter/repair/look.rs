//! What a repair is given for each frame, and what it gives back.

use std::sync::Arc;

use super::Settings;
use super::filter::Engines;
use super::filter::plan::{Gate, PassBand, Preparation, Psf, Wave};
use crate::layout::VideoLayout;
use crate::operation::{Report, Samples};

/// One frame, and the means to measure it.
pub struct Look<'a, 'b, 'c> {
    pub settings: &'a Settings,
    /// The one that the settings give `mode=deblur`, if any.
    pub named_psf: Option<&'a Arc<Psf>>,
    pub layout: &'a VideoLayout,
    pub is_interlaced: bool,
    /// Whether it is a photograph, which may have nothing to do with the frame before.
    pub is_still: bool,
    pub engines: &'a mut Engines,
    pub samples: &'a mut Samples<'b, 'c>,
    pub report: &'a Report<'a>,
}

/// What the filter is to do about that frame. The default is to follow the settings.
#[derive(Default)]
pub struct Remedy {
    pub band: Option<PassBand>,
    pub waves: Vec<Wave>,
    pub gate: Option<Gate>,
    pub preparation: Option<Preparation>,
}
