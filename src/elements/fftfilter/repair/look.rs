//! What a repair is given for each frame, and what it gives back.

use super::Settings;
use super::filter::Engines;
use super::filter::plan::{Correction, Gate, PassBand, Wave};
use crate::layout::VideoLayout;
use crate::operation::{Report, Samples};

/// One frame, and the means to measure it.
pub struct Look<'a, 'b, 'c> {
    pub settings: &'a Settings,
    pub layout: &'a VideoLayout,
    pub is_interlaced: bool,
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
    pub correction: Option<Correction>,
}
