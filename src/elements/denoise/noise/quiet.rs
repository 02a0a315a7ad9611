//! Measures noise in the patches that hold little else.
//!
//! Patches of pure noise all have about the same energy, and detail or motion can only add to it. So at
//! each brightness, those near the low end are averaged. That gives a spectrum, by which the patches
//! are weighed again.

use std::array::from_fn;

use super::super::steps::PatchNotes;
use super::model::{Model, knot_scale, weighted_energy};
use crate::kernels::denoise::{BANDS, KNOTS};
use crate::numeric::quantile;

/// Neighbouring samples in a patch.
const PAIRS: f32 = 112.0;
/// A patch with more than this share of equal neighbours, and yet this much energy at 8 bits, is
/// the edge of a bar, of lettering or of a clipped area.
const DRAWN_TIES: f32 = 0.3;
const DRAWN_ENERGY: f32 = 4.0;
/// How little a brightness's neighbours count.
const LEVEL_SHARPNESS: f32 = 4.0;
/// What [`Quiet::spread`] comes to for pure noise.
const EVEN_SPREAD: f32 = 1.35;

/// What is still taken for noise.
#[derive(Clone, Copy)]
pub struct Leniency {
    /// The share of a brightness's patches that lie below its low end.
    pub low: f32,
    /// A patch's energy over the low end.
    pub patch: f32,
    /// A brightness's variance over the typical one's. Beyond that, it has only texture to show.
    pub level: f32,
    /// The share of the patches whose brightnesses have less variance than the typical one.
    pub typical: f32,
    /// Of the patches, that must be able to hold noise.
    pub least_share: f32,
}

pub struct Quiet {
    pub model: Model,
    /// How widely the quieter half of the patches vary in energy. 1 for noise that is the same everywhere.
    pub spread: f32,
}

struct Patch<'a> {
    bands: &'a [f32],
    score: f32,
}

impl Quiet {
    /// `None` if hardly any patch could hold noise.
    pub fn measure(notes: &[PatchNotes], white: f32, leniency: Leniency) -> Option<Self> {
        let (flat, scale) = (Model::SILENT.weights(), knot_scale(white));
        let mut by_knot: [Vec<Patch>; KNOTS] = Default::default();
        for [bands @ .., level, ties] in notes {
            let score = weighted_energy(bands, &flat);
            let is_drawn =
                *ties > DRAWN_TIES * PAIRS && score > DRAWN_ENERGY * (white / 255.0).powi(2);
            // No energy at all is a bar, or a frame that came twice.
            if !is_drawn && *ties < PAIRS && score > 1e-3 {
                let knot = ((level * scale).sqrt() + 0.5) as usize;
                by_knot[knot.min(KNOTS - 1)].push(Patch { bands, score });
            }
        }
        let usable: usize = by_knot.iter().map(Vec::len).sum();
        if usable as f32 <= leniency.least_share * notes.len() as f32 {
            return None;
        }
        let weights = Self::of_scored(&by_knot, leniency).model.weights();
        for patch in by_knot.iter_mut().flatten() {
            patch.score = weighted_energy(patch.bands, &weights);
        }
        Some(Self::of_scored(&by_knot, leniency))
    }

    fn of_scored(by_knot: &[Vec<Patch>; KNOTS], leniency: Leniency) -> Self {
        let (mut variances, mut counts) = ([0.0; KNOTS], [0.0; KNOTS]);
        let (mut spectra, mut spreads) = ([[0.0; BANDS]; KNOTS], [0.0; KNOTS]);
        for (knot, patches) in by_knot.iter().enumerate().filter(|(_, patches)| !patches.is_empty())
        {
            let scores = || patches.iter().map(|patch| patch.score);
            let low = quantile(scores(), leniency.low);
            spreads[knot] = quantile(scores(), 0.5) / low;
            for patch in patches.iter().filter(|patch| patch.score <= leniency.patch * low) {
                variances[knot] += patch.score;
                counts[knot] += 1.0;
                spectra[knot].iter_mut().zip(patch.bands).for_each(|(sum, energy)| *sum += energy);
            }
            spectra[knot] = spectra[knot].map(|sum| sum / variances[knot]);
            variances[knot] /= counts[knot];
        }
        limit_levels(&mut variances, &mut counts, leniency);

        let mean = |value: &dyn Fn(usize) -> f32, weight: &dyn Fn(usize) -> f32| {
            let known = || (0..KNOTS).filter(|knot| counts[*knot] > 0.0);
            known().map(|knot| weight(knot) * value(knot)).sum::<f32>()
                / known().map(weight).sum::<f32>()
        };
        let logarithms = variances.map(f32::ln);
        let level = |knot: usize| {
            let nearness = |other: usize| {
                counts[other] / (1.0 + LEVEL_SHARPNESS * knot.abs_diff(other).pow(4) as f32)
            };
            mean(&|other| logarithms[other], &nearness).exp()
        };
        let by_band = from_fn(|band| mean(&|knot| spectra[knot][band], &|knot| counts[knot]));
        let patches = by_knot.each_ref().map(|patches| patches.len() as f32);
        let spread = spreads[knot_at(0.5, &spreads, &patches)] / EVEN_SPREAD;
        Self { model: Model::new(from_fn(level), by_band, counts), spread: spread.max(1.0) }
    }
}

/// The knot whose value is above that share of them.
fn knot_at(share: f32, values: &[f32; KNOTS], weights: &[f32; KNOTS]) -> usize {
    let mut order: [usize; KNOTS] = from_fn(|knot| knot);
    order.sort_by(|a, b| values[*a].total_cmp(&values[*b]));
    let mut rest = weights.iter().sum::<f32>() * share;
    let is_past = |knot: &usize| {
        rest -= weights[*knot];
        rest <= 0.0
    };
    order.into_iter().find(is_past).unwrap_or(0)
}

/// Caps the variances that shot noise cannot explain, and lets them count for less.
fn limit_levels(variances: &mut [f32; KNOTS], counts: &mut [f32; KNOTS], leniency: Leniency) {
    let typical = knot_at(leniency.typical, variances, counts);
    let most = leniency.level * variances[typical];
    for knot in 0..KNOTS {
        let brighter = ((knot + 1) as f32 / (typical + 1) as f32).powi(2).max(1.0);
        let excess = (variances[knot] / (most * brighter)).max(1.0);
        variances[knot] /= excess;
        counts[knot] /= excess * excess;
    }
}
