//! Weighs two views of one channel's noise: in a frame, where texture adds to it, and in the
//! difference of two frames, where motion adds to it and a codec may have frozen some.

use std::array::from_fn;

use super::super::steps::PatchNotes;
use super::model::Model;
use super::quiet::{Leniency, Quiet};

const IN_FRAME: Leniency = Leniency { patch: 1.6, level: 3.0 };
const IN_DIFFERENCE: Leniency = Leniency { patch: 1.8, level: 12.0 };

/// A codec wipes the noise from some blocks and keeps it in others, so the quiet ones show too little,
/// and their spread gives that away. The difference's noise is multiplied by this power of it, up to a
/// limit that leaves clean footage alone.
const PATCHINESS: f32 = 1.5;
const MOST_PATCHINESS: f32 = 2.0;
/// Likewise for noise that a codec carries over to the next frame, as far as the frame shows it too.
const PERSISTENCE: f32 = 1.8;
const MOST_PERSISTENCE: f32 = 3.0;

/// In a frame alone a wide spread means texture, and this power of it is taken off.
const DOUBT: f32 = 2.0;
/// Nor is any of its lowest bands believed to be this much stronger than the next.
const STEEPEST: f32 = 1.5;

pub struct Fit {
    pub model: Model,
    /// What the frame shows, texture and all.
    pub of_frame: Model,
    /// Not for a first frame, or one that repeats the last.
    pub has_difference: bool,
}

impl Fit {
    pub fn new(frame: &[PatchNotes], difference: &[PatchNotes], white: f32) -> Self {
        let Some(frame) = Quiet::measure(frame, white, IN_FRAME) else {
            return Self { model: Model::SILENT, of_frame: Model::SILENT, has_difference: false };
        };
        let difference = Quiet::measure(difference, white, IN_DIFFERENCE);
        let model = difference
            .as_ref()
            .map_or_else(|| of_one(&frame), |difference| of_both(&frame.model, difference));
        Self { model, of_frame: frame.model, has_difference: difference.is_some() }
    }
}

fn of_both(frame: &Model, Quiet { model, spread }: &Quiet) -> Model {
    let (ratio, persistence) =
        (frame.ratio_to(model), spread.powf(PERSISTENCE).min(MOST_PERSISTENCE));
    let lower =
        from_fn(|band| (model.by_band[band] * persistence).min(frame.by_band[band] * ratio));
    model.with_bands(lower).scaled(spread.powf(PATCHINESS).min(MOST_PATCHINESS))
}

fn of_one(Quiet { model, spread }: &Quiet) -> Model {
    let mut by_band = model.by_band;
    for band in [5, 4, 1] {
        by_band[band] = by_band[band].min(STEEPEST * by_band[band + 1].max(by_band[band + 4]));
    }
    model.with_bands(by_band).scaled(spread.powf(-DOUBT))
}
