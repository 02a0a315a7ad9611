//! Follows the noise of a stream.
//!
//! Every few frames the back end notes the spectra of some patches. `fit.rs` turns those into a model,
//! which is averaged with the earlier ones unless it shows that the noise has really changed.

mod fit;
mod model;
mod quiet;

use std::array::from_fn;

use self::fit::Fit;
pub use self::model::{LEAST_VARIANCE, band_of, band_size};
use self::model::{Model, knot_scale};
use super::steps::PatchNotes;
use super::tuning::FRESHNESS;
use crate::kernels::denoise::{KNOTS, Lattice, MARGIN, Noise};

const MOST_PATCHES: f64 = 768.0;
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

pub fn white(sigma: f32) -> Noise {
    Noise {
        by_level: [(sigma * sigma).max(LEAST_VARIANCE); KNOTS],
        knot_scale: 0.0,
        lingering: 1.0,
        freshness: FRESHNESS,
        whitening: [1.0; 64],
    }
}

/// One frame's patches.
pub struct Notes {
    /// Channel by channel: those of the frame, and then perhaps as many of its difference from the last.
    pub patches: Vec<PatchNotes>,
    pub counts: Vec<usize>,
    pub has_differences: bool,
    /// The first channel's width and height.
    pub size: [usize; 2],
}

#[derive(Default)]
pub struct Meter {
    /// For each channel.
    models: Vec<Model>,
    /// The first channel's noise as the last measured frame showed it alone.
    last_frame: Option<Model>,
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

    pub fn update(&mut self, notes: &Notes, white: f32) {
        let mut rest = &notes.patches[..];
        let fit = |(channel, &count): (usize, &usize)| {
            let (frame, difference);
            (frame, rest) = rest.split_at(count);
            (difference, rest) = rest.split_at(if notes.has_differences { count } else { 0 });
            Fit::new(frame, difference, white, channel > 0, notes.size)
        };
        let fits: Vec<_> = notes.counts.iter().enumerate().map(fit).collect();
        self.measurements = self.measurements.wrapping_add(1);
        // The interval varies, so as not to fall in step with a codec's key frames.
        self.frames_to_skip =
            if self.measurements == 1 { 0 } else { SKIPPED + self.measurements % 3 };
        let first = &fits[0];
        let last_frame = self.last_frame.replace(first.of_frame.clone());
        let distance = |new: &Model, old: &Model| new.ratio_to(old).ln().abs() / JUMP.ln();

        if !first.has_difference
            && !self.doubts
            && last_frame.is_some_and(|last| distance(&first.of_frame, &last) < 1.0)
        {
            // The same picture again says nothing new.
            self.repeats = self.repeats.saturating_add(1);
            if self.repeats <= RETRIES {
                self.frames_to_skip = 0;
            }
            return;
        }
        self.repeats = 0;
        let moved = self.models.first().map_or(0.0, |known| distance(&first.model, known));
        let was_doubting = std::mem::take(&mut self.doubts);
        if self.averaged == 0 || (moved > 1.0 && was_doubting) {
            self.averaged = first.has_difference.into();
            self.models = fits.into_iter().map(|fit| fit.model).collect();
        } else if moved > 1.0 {
            // A cut or a key frame can upset one measurement, so the next frame must bear this out.
            self.doubts = true;
        } else {
            self.averaged = self.averaged.saturating_add(1);
            let weight = (1.0 / self.averaged as f32).max(LEAST_WEIGHT).max(moved);
            self.models
                .iter_mut()
                .zip(&fits)
                .for_each(|(model, fit)| model.approach(&fit.model, weight));
        }
        if self.doubts || (1..SETTLING).contains(&self.averaged) {
            self.frames_to_skip = 0;
        }
    }

    /// The first channel's noise, over the whole picture.
    pub fn variance(&self) -> f32 {
        self.models.first().map_or(0.0, Model::variance)
    }

    /// With its standard deviation multiplied by `strength`.
    pub fn noise(&self, channel: usize, strength: f32, white: f32) -> Noise {
        let model = &self.models[channel];
        Noise {
            by_level: model
                .by_level
                .map(|variance| (variance * strength * strength).max(LEAST_VARIANCE)),
            knot_scale: knot_scale(white),
            lingering: model.lingering,
            freshness: FRESHNESS,
            whitening: from_fn(|coefficient| 1.0 / model.by_band[band_of(coefficient)]),
        }
    }
}
