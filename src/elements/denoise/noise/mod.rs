//! Follows the noise of a stream.
//!
//! Every few frames the back end notes the spectra of some patches. `fit.rs` turns those into a model,
//! which is averaged with the earlier ones unless it shows that the noise has really changed.

mod fit;
mod model;
mod quiet;

use std::array::from_fn;

use self::model::Model;
use super::steps::PatchNotes;
use crate::kernels::denoise::{KNOTS, Lattice, MARGIN, Noise};

/// Keeps the filter's quotients finite. Noise this weak changes no sample.
pub const LEAST_VARIANCE: f32 = 1e-4;
const MOST_PATCHES: f64 = 768.0;
/// A measurement is due after so many frames or seconds, whichever comes first.
const INTERVAL: (u32, f64) = (6, 0.2);
/// A new measurement counts for at least this much.
const LEAST_WEIGHT: f32 = 0.2;
/// A variance that moves by this factor has changed, and is not just measured differently.
const JUMP: f32 = 1.4;
/// After a start or a change, so many frames in a row are measured.
const SETTLING: u32 = 3;

/// The band of a block's coefficient. The ranges on each axis are 0, 1 to 2, 3 to 4 and 5 to 7.
pub fn band_of(coefficient: usize) -> usize {
    let range = |frequency: usize| frequency.div_ceil(2).min(3);
    4 * range(coefficient / 8) + range(coefficient % 8)
}

pub fn band_size(band: usize) -> f32 {
    const SIZES: [f32; 4] = [1.0, 2.0, 2.0, 3.0];
    SIZES[band / 4] * SIZES[band % 4]
}

pub fn white(sigma: f32) -> Noise {
    Noise {
        by_level: [(sigma * sigma).max(LEAST_VARIANCE); KNOTS],
        knot_scale: 0.0,
        whitening: [1.0; 64],
    }
}

/// The knots are closer in the dark, where noise changes fastest with brightness.
fn knot_scale(white: f32) -> f32 {
    ((KNOTS - 1) * (KNOTS - 1)) as f32 / white
}

#[derive(Default)]
pub struct Meter {
    /// For each channel.
    models: Vec<Model>,
    measurements: u32,
    /// How many of those are in the models.
    averaged: u32,
    frames_since: u32,
    last_seconds: Option<f64>,
}

impl Meter {
    /// To be asked once for each frame.
    pub fn is_due(&mut self, seconds: Option<f64>) -> bool {
        self.frames_since += 1;
        let is_late = seconds
            .zip(self.last_seconds)
            .is_some_and(|(now, last)| (now - last).abs() > INTERVAL.1);
        let is_due = self.averaged < SETTLING || self.frames_since >= INTERVAL.0 || is_late;
        if is_due {
            (self.frames_since, self.last_seconds) = (0, seconds);
        }
        is_due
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

    /// Takes each channel's patches of the frame, and of its difference from the last if there was one.
    pub fn update<'a>(
        &mut self,
        channels: impl Iterator<Item = (&'a [PatchNotes], &'a [PatchNotes])>,
        white: f32,
    ) {
        let found: Vec<_> =
            channels.map(|(frame, difference)| fit::fit(frame, difference, white)).collect();
        self.measurements = self.measurements.wrapping_add(1);
        // A first frame's estimate cannot tell fine texture from noise, so it is replaced.
        let is_new = self.measurements <= 2
            || self
                .models
                .first()
                .is_none_or(|known| !(1.0 / JUMP..JUMP).contains(&found[0].ratio_to(known)));
        self.averaged = if is_new { 1 } else { self.averaged.saturating_add(1) };
        if is_new {
            self.models = found;
        } else {
            let weight = (1.0 / self.averaged as f32).max(LEAST_WEIGHT);
            self.models
                .iter_mut()
                .zip(&found)
                .for_each(|(model, found)| model.approach(found, weight));
        }
    }

    /// The first channel's, over the whole picture.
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
            whitening: from_fn(|coefficient| 1.0 / model.by_band[band_of(coefficient)]),
        }
    }
}
