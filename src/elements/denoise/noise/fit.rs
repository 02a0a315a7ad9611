//! From the spectra of patches to a model of one channel's noise.

use std::array::from_fn;

use super::super::steps::PatchNotes;
use super::{LEAST_VARIANCE, band_size, knot_scale};
use crate::kernels::denoise::{BANDS, KNOTS};

const PAIRS: f32 = 112.0;
const QUANTILE: f32 = 0.15;
const QUIET_LIMIT: f32 = 1.7;
const BIAS: f32 = 1.03;
const LEAST_SHAPE: f32 = 0.02;
const PRIOR: f32 = 4.0;
const LEVEL_CAP: f32 = 2.0;
const MOST_PERSISTENCE: f32 = 3.0;
const STILL_SLOPE: f32 = 1.5;
const TIE_SHARE: f32 = 0.5;
const TIE_ENERGY: f32 = 4.0;

#[derive(Clone)]
pub struct Model {
    pub by_level: [f32; KNOTS],
    pub by_band: [f32; BANDS],
    counts: [f32; KNOTS],
}

struct Patch<'a> {
    bands: &'a [f32; BANDS],
    knot: usize,
}

fn mean_energy(bands: &[f32; BANDS], weights: &[f32; BANDS]) -> f32 {
    let mut sums = [0.0; 4];
    for (band, (energy, weight)) in bands.iter().zip(weights).enumerate() {
        sums[band % 4] += energy * weight;
    }
    sums.iter().sum()
}

fn weights(by_band: &[f32; BANDS]) -> [f32; BANDS] {
    from_fn(|band| if band == 0 { 0.0 } else { band_size(band) / (63.0 * by_band[band]) })
}

impl Model {
    const SILENT: Self =
        Self { by_level: [0.0; KNOTS], by_band: [1.0; BANDS], counts: [1.0; KNOTS] };

    pub fn fit(frame: &[PatchNotes], difference: &[PatchNotes], white: f32) -> Self {
        let Some(spatial) = Self::of_quiet_patches(frame, white) else { return Self::SILENT };
        let Some(mut temporal) = Self::of_quiet_patches(difference, white) else {
            return spatial.without_texture();
        };
        temporal.by_level = temporal.by_level.map(|variance| variance / 2.0);
        let [s, t] = [&spatial, &temporal].map(|model| {
            let variance = model.variance();
            model.by_band.map(|share| share * variance)
        });
        let ratio =
            (1..BANDS).map(|band| band_size(band) * (s[band] / t[band]).ln()).sum::<f32>() / 63.0;
        let persistence = ratio.exp().clamp(1.0, MOST_PERSISTENCE);
        let mut model = temporal.clone();
        model.by_band = from_fn(|band| s[band].min(t[band] * persistence));
        let total = model.normalise();
        model.by_level =
            from_fn(|knot| spatial.by_level[knot].min(temporal.by_level[knot] * persistence));
        let scale = total / model.variance();
        model.by_level = model.by_level.map(|variance| variance * scale);
        model
    }

    fn without_texture(mut self) -> Self {
        for band in (1..BANDS).rev() {
            let (u, v) = (band % 4, band / 4);
            if u < 2 && v < 2 {
                let limit = self.by_band[band + 1].max(self.by_band[band + 4]) * STILL_SLOPE;
                self.by_band[band] = self.by_band[band].min(limit);
            }
        }
        let scale = self.normalise();
        self.by_level = self.by_level.map(|variance| variance * scale);
        self
    }

    fn normalise(&mut self) -> f32 {
        let mean = mean_energy(&self.by_band, &weights(&[1.0; BANDS])).max(f32::MIN_POSITIVE);
        self.by_band = self.by_band.map(|share| (share / mean).max(LEAST_SHAPE));
        self.by_band[0] = self.by_band[1].max(self.by_band[4]);
        mean
    }

    fn of_quiet_patches(notes: &[PatchNotes], white: f32) -> Option<Self> {
        let (flat, scale) = (weights(&[1.0; BANDS]), knot_scale(white));
        let mut patches = Vec::with_capacity(notes.len());
        for notes in notes {
            let (bands, &[level, ties]) = notes.split_first_chunk::<BANDS>()? else { return None };
            let energy = mean_energy(bands, &flat);
            let is_drawn = ties == PAIRS
                || (ties > TIE_SHARE * PAIRS && energy > TIE_ENERGY * (white / 255.0).powi(2));
            if !is_drawn && energy > 1e-3 {
                patches.push(Patch {
                    bands,
                    knot: (((level * scale).sqrt() + 0.5) as usize).min(KNOTS - 1),
                });
            }
        }
        if patches.len() * 20 <= notes.len() {
            return None;
        }
        let mut model = Self::SILENT;
        for _ in 0..3 {
            model = model.refined(&patches);
        }
        Some(model)
    }

    fn refined(&self, patches: &[Patch]) -> Self {
        let weights = weights(&self.by_band);
        let scores: Vec<f32> =
            patches.iter().map(|patch| mean_energy(patch.bands, &weights)).collect();
        let mut by_knot: [Vec<f32>; KNOTS] = Default::default();
        patches.iter().zip(&scores).for_each(|(patch, score)| by_knot[patch.knot].push(*score));
        let limits = by_knot.each_mut().map(|scores| match scores.len() {
            0 => 0.0,
            count => {
                QUIET_LIMIT
                    * *scores
                        .select_nth_unstable_by((count as f32 * QUANTILE) as usize, f32::total_cmp)
                        .1
            }
        });
        let (mut sums, mut counts, mut by_band) = ([0.0; KNOTS], [0.0; KNOTS], [0.0; BANDS]);
        let mut band_sums = [[0.0; BANDS]; KNOTS];
        for (patch, score) in
            patches.iter().zip(&scores).filter(|(patch, score)| **score <= limits[patch.knot])
        {
            sums[patch.knot] += score;
            counts[patch.knot] += 1.0;
            band_sums[patch.knot]
                .iter_mut()
                .zip(patch.bands)
                .for_each(|(sum, energy)| *sum += energy);
        }
        let mut known: Vec<_> = (0..KNOTS)
            .filter(|knot| counts[*knot] > 0.0)
            .map(|knot| (sums[knot] / counts[knot], knot))
            .collect();
        known.sort_by(|a, b| a.0.total_cmp(&b.0));
        let total: f32 = counts.iter().sum();
        let mut below = 0.0;
        let &(median, middle) = known
            .iter()
            .find(|(_, knot)| {
                below += counts[*knot];
                2.0 * below >= total
            })
            .expect("some patch is quiet");
        let mut logs = [0.0; KNOTS];
        for (variance, knot) in known {
            let cap =
                LEVEL_CAP * median * ((knot as f32 + 1.0) / (middle as f32 + 1.0)).powi(2).max(1.0);
            if variance > cap {
                counts[knot] *= (cap / variance).powi(2);
            }
            let share = if variance > cap { (cap / variance).powi(2) } else { 1.0 };
            by_band
                .iter_mut()
                .zip(band_sums[knot])
                .for_each(|(sum, energy)| *sum += share * energy / variance);
            logs[knot] = variance.min(cap).ln();
        }
        let level = |knot: usize| {
            let weight =
                |other: usize| counts[other] / (1.0 + PRIOR * (knot.abs_diff(other).pow(4)) as f32);
            ((0..KNOTS).map(|other| weight(other) * logs[other]).sum::<f32>()
                / (0..KNOTS).map(weight).sum::<f32>())
            .exp()
        };
        let mut model = Self { by_level: from_fn(level), by_band, counts };
        let scale = model.normalise() / counts.iter().sum::<f32>() * BIAS;
        model.by_level = model.by_level.map(|variance| variance * scale);
        model
    }

    /// Over the levels that the picture has.
    pub fn variance(&self) -> f32 {
        self.mean(|knot| self.by_level[knot])
    }

    fn mean(&self, value: impl Fn(usize) -> f32) -> f32 {
        (0..KNOTS).map(|knot| self.counts[knot] * value(knot)).sum::<f32>()
            / self.counts.iter().sum::<f32>()
    }

    pub fn ratio_to(&self, other: &Self) -> f32 {
        self.mean(|knot| {
            ((self.by_level[knot] + LEAST_VARIANCE) / (other.by_level[knot] + LEAST_VARIANCE)).ln()
        })
        .exp()
    }

    pub fn approach(&mut self, other: &Self, weight: f32) {
        let all = [
            (&mut self.by_level[..], &other.by_level[..]),
            (&mut self.by_band, &other.by_band),
            (&mut self.counts, &other.counts),
        ];
        for (ours, theirs) in all {
            ours.iter_mut()
                .zip(theirs)
                .for_each(|(ours, theirs)| *ours += weight * (theirs - *ours));
        }
    }
}
