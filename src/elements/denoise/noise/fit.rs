//! Weighs two views of one channel's noise: in a frame, where texture adds to it, and in the
//! difference of two frames, where motion adds to it and a codec may have frozen some.

use std::array::from_fn;

use super::super::steps::PatchNotes;
use super::model::{Model, weighted_energy};
use super::quiet::{Leniency, Quiet};

const IN_FRAME: Leniency =
    Leniency { low: 0.15, patch: 1.8, typical: 0.5, level: 3.0, least_share: 0.125 };
const IN_DIFFERENCE: Leniency = Leniency { level: 12.0, least_share: 0.05, ..IN_FRAME };

/// In a picture with a side under this, the mirrored margins mislead the search for motion, and most
/// brightnesses have no flat area. So only the very quietest patches are believed.
const THIN: usize = 48;

impl Leniency {
    fn for_thin(self) -> Self {
        Self { low: 0.03, typical: 0.03, level: 1.3, ..self }
    }
}

/// A codec wipes the noise from some blocks and keeps it in others. A spread this wide gives that away,
/// and then the factors below apply in full. Clean footage has a wide spread too, which limits them.
const CODED_SPREAD: f32 = 1.7;
/// For noise that is carried over to the next frame, as far as the frame itself shows that much.
const CARRIED_OVER: f32 = 3.0;
/// For the quiet patches being those that were wiped.
const WIPED: f32 = 1.2;
const WIPED_COLOUR: f32 = 4.0;
const LINGERING: f32 = 3.0;
/// Block edges and ringing put at least this much in every band, where the measured mean is 1.
const ARTEFACTS: f32 = 1.3;

/// In a frame alone or a thin one, a spread beyond this means texture, and that power of the excess is taken off.
const TRUSTED_SPREAD: f32 = 1.3;
const DOUBT: f32 = 4.0;
/// Nor is any of its lowest bands believed to be this much stronger than the next.
const STEEPEST: f32 = 1.3;

/// A patch with less than this share of its mean energy in the finest diagonal bands shows lines or an edge.
const LEAST_DIAGONAL: f32 = 0.1;
const DIAGONAL_BANDS: [usize; 4] = [10, 11, 14, 15];

pub struct Fit {
    pub model: Model,
    /// What the frame shows, texture and all.
    pub of_frame: Model,
    /// Not for a first frame, or one that repeats the last.
    pub has_difference: bool,
}

impl Fit {
    pub fn new(
        patches: &[PatchNotes],
        difference: &[PatchNotes],
        white: f32,
        is_colour: bool,
        size: [usize; 2],
    ) -> Self {
        let Some(frame) = Quiet::measure(patches, white, IN_FRAME) else {
            return Self { model: Model::SILENT, of_frame: Model::SILENT, has_difference: false };
        };
        let is_thin = size.iter().any(|side| *side < THIN);
        let [in_frame, in_difference] =
            [IN_FRAME, IN_DIFFERENCE].map(|usual| if is_thin { usual.for_thin() } else { usual });
        let difference = Quiet::measure(difference, white, in_difference);
        let model = match &difference {
            None => of_one(patches, white, in_frame),
            // Its spread comes of motion that was missed, and is no sign of a codec.
            Some(Quiet { model, spread }) if is_thin => {
                doubted(&model.at_most(&frame.model), *spread)
            }
            Some(difference) => of_both(&frame.model, difference, is_colour),
        };
        Self { model, of_frame: frame.model, has_difference: difference.is_some() }
    }
}

fn of_both(frame: &Model, Quiet { model, spread }: &Quiet, is_colour: bool) -> Model {
    // From 0 for noise as a sensor gives it, to 1 for what a codec has been at.
    let coded = (spread.ln() / CODED_SPREAD.ln()).min(1.0);
    let ratio = frame.ratio_to(model);
    let band = |band: usize| {
        let share =
            (model.by_band[band] * CARRIED_OVER.powf(coded)).min(frame.by_band[band] * ratio);
        share.max(ARTEFACTS * coded)
    };
    let wiped = if is_colour { WIPED_COLOUR } else { WIPED };
    let mut model = model.with_bands(from_fn(band)).scaled(wiped.powf(coded));
    model.lingering = LINGERING.powf(coded);
    model
}

/// Blinds or a test chart can fill every patch of some brightness alike, as noise would.
fn could_be_noise(patch: &PatchNotes) -> bool {
    let diagonal = DIAGONAL_BANDS.iter().map(|band| patch[*band]).sum::<f32>() / 4.0;
    diagonal >= LEAST_DIAGONAL * weighted_energy(patch, &Model::SILENT.weights())
}

fn of_one(patches: &[PatchNotes], white: f32, leniency: Leniency) -> Model {
    let blanked =
        |patch: &PatchNotes| if could_be_noise(patch) { *patch } else { from_fn(|_| 0.0) };
    let patches: Vec<_> = patches.iter().map(blanked).collect();
    let Some(Quiet { model, spread }) = Quiet::measure(&patches, white, leniency) else {
        return Model::SILENT;
    };
    let mut by_band = model.by_band;
    for band in [5, 4, 1] {
        by_band[band] = by_band[band].min(STEEPEST * by_band[band + 1].max(by_band[band + 4]));
    }
    doubted(&model.with_bands(by_band), spread)
}

fn doubted(model: &Model, spread: f32) -> Model {
    model.scaled((spread / TRUSTED_SPREAD).max(1.0).powf(-DOUBT))
}
