//! Weighs two views of one channel's noise: in a frame, where texture adds to it, and in the
//! difference of two frames, where motion adds to it and a codec may have frozen some.

use std::array::from_fn;

use super::super::steps::PatchNotes;
use super::model::Model;
use super::quiet::Quiet;

/// How far above the quietest a patch may be, and still be taken for noise.
const FRAME_LIMIT: f32 = 1.6;
const DIFFERENCE_LIMIT: f32 = 1.8;
/// The most that noise is taken to exceed the part of it that changes from frame to frame.
const MOST_FROZEN: f32 = 3.0;
/// A codec wipes the noise from some blocks and keeps it in others, so the quiet ones show too little.
/// This power of their spread makes up for that, up to a limit.
const PATCHINESS: f32 = 2.0;
const MOST_PATCHINESS: f32 = 3.0;
const FROZEN_ONSET: f32 = 3.0;
/// In a single frame a wide spread means texture, and this power of it is taken off.
const DOUBT: f32 = 2.0;
/// Nor is any of its four lowest bands believed to be this much stronger than the next.
const STEEPEST: f32 = 1.5;

/// `difference` is empty for a first frame.
pub fn fit(frame: &[PatchNotes], difference: &[PatchNotes], white: f32) -> Model {
    let Some(spatial) = Quiet::measure(frame, white, FRAME_LIMIT) else { return Model::SILENT };
    let Some(Quiet { model: temporal, spread }) =
        Quiet::measure(difference, white, DIFFERENCE_LIMIT)
    else {
        return of_one_frame(spatial);
    };
    let ratio = spatial.model.ratio_to(&temporal);
    let frozen = spread.powf(FROZEN_ONSET).min(MOST_FROZEN);
    let lower =
        from_fn(|band| (temporal.by_band[band] * frozen).min(spatial.model.by_band[band] * ratio));
    temporal.with_bands(lower).scaled(spread.powf(PATCHINESS).min(MOST_PATCHINESS))
}

fn of_one_frame(Quiet { model, spread }: Quiet) -> Model {
    let mut by_band = model.by_band;
    for band in [5, 4, 1] {
        by_band[band] = by_band[band].min(STEEPEST * by_band[band + 1].max(by_band[band + 4]));
    }
    model.with_bands(by_band).scaled(spread.powf(-DOUBT))
}
