//! Follows the noise of a stream.
//!
//! Every few frames the back end notes the spectra of some patches. `measure.rs` turns those into a model,
//! which is averaged with the earlier ones unless it shows that the noise has really changed.

mod measure;
mod model;

use std::array::from_fn;

use self::measure::{Measurement, measure};
pub use self::model::{AllBiases, LEAST_VARIANCE, Model};
use super::steps::PatchNotes;
use crate::kernels::denoise::{Lattice, MARGIN};

const MOST_PATCHES: f64 = 512.0;
/// Between measurements there are at least so many frames, unless they take this long.
const SKIPPED: u32 = 8;
const MOST_SECONDS: f64 = 0.3;
/// A new measurement counts for at least this much.
const LEAST_WEIGHT: f32 = 0.2;
/// A variance that moves by this factor has changed, and is not just measured differently.
const JUMP: f32 = 1.5;
/// After a start or a change, so many frames in a row are measured.
const SETTLING: u32 = 3;

/// A frame that came twice shows no noise, so up to so many after it are measured in its place.
const RETRIES: u32 = 5;

/// One frame's patches, channel by channel.
pub struct Notes {
    pub patches: Vec<PatchNotes>,
    pub counts: Vec<usize>,
}

#[derive(Default)]
pub struct Meter {
    /// For each channel.
    models: Vec<Model>,
    /// That of the first channel in the last measured frame.
    busyness: Option<f32>,
    measurements: u32,
    /// How many differences are in the models. One frame alone cannot tell fine texture from noise,
    /// so it does not count.
    averaged: u32,
    /// Whether the last measurement was set aside as too far from the models.
    doubts: bool,
    frames_to_skip: u32,
    /// Measurements in a row that met a repeated frame.
    repeats: u32,
    last_seconds: Option<f64>,
}

impl Meter {
    /// To be asked once for each frame.
    pub fn is_due(&mut self, seconds: Option<f64>) -> bool {
        let waited = seconds.zip(self.last_seconds).map(|(now, last)| (now - last).abs());
        if self.frames_to_skip > 0 && waited.is_none_or(|waited| waited <= MOST_SECONDS) {
            self.frames_to_skip -= 1;
            return false;
        }
        self.last_seconds = seconds;
        true
    }

    /// Patches spread over a picture of this size, elsewhere each time. They lie inside its canvas.
    pub fn lattice(&self, size: [usize; 2]) -> Lattice {
        let room = size.map(|side| side.saturating_sub(8) + 1);
        let pitch = ((room[0] * room[1]) as f64 / MOST_PATCHES).sqrt().max(5.0);
        let count = room.map(|room| ((room as f64 / pitch) as usize).max(1));
        // Irrational steps never come back to the same place, or keep to a codec's grid.
        let phase = [0.754_877_666, 0.569_840_291]
            .map(|step| (0.5 + step * f64::from(self.measurements)).fract());
        Lattice {
            count: count.map(|count| count as i32),
            first: from_fn(|axis| {
                (MARGIN + (phase[axis] * (room[axis] / count[axis]) as f64) as usize) as i32
            }),
            pitch: from_fn(|axis| (16 * room[axis] / count[axis]) as i32),
        }
    }

    pub fn is_settled(&self) -> bool {
        self.averaged >= SETTLING && !self.doubts
    }

    pub fn update(&mut self, notes: &Notes) {
        let (mut rest, mut found) = (&notes.patches[..], Vec::<Measurement>::new());
        for &count in &notes.counts {
            let own = rest.split_off(..count).expect("the counts add up");
            found.push(measure(own, found.first().map(|first| &first.model)));
        }
        self.measurements = self.measurements.wrapping_add(1);
        // The interval varies, so as not to fall in step with a codec's key frames.
        self.frames_to_skip =
            if self.measurements == 1 { 0 } else { SKIPPED + self.measurements % 3 };
        let first = &found[0];
        let last_busyness = self.busyness.replace(first.busyness);
        let distance = |ratio: f32| ratio.ln().abs() / JUMP.ln();
        let ratio_to = |last: f32| (first.busyness + LEAST_VARIANCE) / (last + LEAST_VARIANCE);

        if !first.has_difference
            && !self.doubts
            && last_busyness.is_some_and(|last| distance(ratio_to(last)) < 1.0)
        {
            // The same picture again says nothing new.
            self.repeats = self.repeats.saturating_add(1);
            if self.repeats <= RETRIES {
                self.frames_to_skip = 0;
            }
            return;
        }
        self.repeats = 0;
        let moved = self.models.first().map_or(0.0, |known| distance(first.model.ratio_to(known)));
        let was_doubting = std::mem::take(&mut self.doubts);
        if self.averaged == 0 || (moved > 1.0 && was_doubting) {
            self.averaged = first.has_difference.into();
            self.models = found.into_iter().map(|found| found.model).collect();
        } else if moved > 1.0 {
            // A cut or a key frame can upset one measurement, so the next frame must bear this out.
            self.doubts = true;
        } else {
            self.averaged = self.averaged.saturating_add(1);
            let weight = (1.0 / self.averaged as f32).max(LEAST_WEIGHT).max(moved);
            self.models
                .iter_mut()
                .zip(&found)
                .for_each(|(model, found)| model.approach(&found.model, weight));
        }
        if self.doubts || (1..SETTLING).contains(&self.averaged) {
            self.frames_to_skip = 0;
        }
    }

    /// The first channel's noise, over the whole picture.
    pub fn variance(&self) -> f32 {
        self.models.first().map_or(0.0, Model::variance)
    }

    pub fn model(&self, channel: usize) -> &Model {
        &self.models[channel]
    }
}
