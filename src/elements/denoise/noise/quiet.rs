//! Measures noise in the patches that hold little else.
//!
//! Patches of pure noise all have about the same energy, and detail or motion can only add to it. So at
//! each brightness, those near the low end are averaged. That gives a spectrum, by which the patches
//! are weighed again.

use std::array::from_fn;

use super::super::steps::PatchNotes;
use super::knot_scale;
use super::model::{Model, weighted_energy};
use crate::kernels::denoise::{BANDS, KNOTS};

/// Neighbouring samples in a patch.
const PAIRS: f32 = 112.0;
/// A patch with more than this share of equal neighbours, and yet this much energy at 8 bits, is
/// the edge of a bar, of lettering or of a clipped area.
const DRAWN_TIES: f32 = 0.5;
const DRAWN_ENERGY: f32 = 4.0;
/// The low end.
const QUANTILE: f32 = 0.15;
/// A brightness that seems this much noisier than the typical one has only texture to show.
const LEVEL_LIMIT: f32 = 5.0;
/// How little a brightness's neighbours count.
const LEVEL_SHARPNESS: f32 = 4.0;
/// What [`Quiet::spread`] comes to for pure noise.
const EVEN_SPREAD: f32 = 1.35;

pub struct Quiet {
    pub model: Model,
    /// How widely the quieter half of the patches vary in energy. 1 for noise that is the same everywhere.
    pub spread: f32,
}

struct Patch<'a> {
    bands: &'a [f32],
    score: f32,
}

fn quantile(values: &mut [f32], share: f32) -> f32 {
    *values.select_nth_unstable_by((values.len() as f32 * share) as usize, f32::total_cmp).1
}

impl Quiet {
    /// Takes in patches up to `limit` times the low end. `None` if hardly any patch could hold noise.
    pub fn measure(notes: &[PatchNotes], white: f32, limit: f32) -> Option<Self> {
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
        if 20 * by_knot.iter().map(Vec::len).sum::<usize>() <= notes.len() {
            return None;
        }
        let weights = Self::of_scored(&by_knot, limit).model.weights();
        for patch in by_knot.iter_mut().flatten() {
            patch.score = weighted_energy(patch.bands, &weights);
        }
        Some(Self::of_scored(&by_knot, limit))
    }

    fn of_scored(by_knot: &[Vec<Patch>; KNOTS], limit: f32) -> Self {
        let (mut variances, mut counts) = ([0.0; KNOTS], [0.0; KNOTS]);
        let (mut spectra, mut spreads, mut scores) =
            ([[0.0; BANDS]; KNOTS], [0.0; KNOTS], Vec::new());
        for (knot, patches) in by_knot.iter().enumerate().filter(|(_, patches)| !patches.is_empty())
        {
            scores.clear();
            scores.extend(patches.iter().map(|patch| patch.score));
            let low = quantile(&mut scores, QUANTILE);
            spreads[knot] = (quantile(&mut scores, 0.5) / low).ln();
            for patch in patches.iter().filter(|patch| patch.score <= limit * low) {
                variances[knot] += patch.score;
                counts[knot] += 1.0;
                spectra[knot].iter_mut().zip(patch.bands).for_each(|(sum, energy)| *sum += energy);
            }
            spectra[knot] = spectra[knot].map(|sum| sum / variances[knot]);
            variances[knot] /= counts[knot];
        }
        limit_levels(&mut variances, &mut counts);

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
        let spread =
            mean(&|knot| spreads[knot], &|knot| by_knot[knot].len() as f32).exp() / EVEN_SPREAD;
        Self { model: Model::new(from_fn(level), by_band, counts), spread: spread.max(1.0) }
    }
}

/// Caps the variances that shot noise cannot explain, and lets them count for less.
fn limit_levels(variances: &mut [f32; KNOTS], counts: &mut [f32; KNOTS]) {
    let mut order: [usize; KNOTS] = from_fn(|knot| knot);
    order.sort_by(|a, b| variances[*a].total_cmp(&variances[*b]));
    let mut rest = counts.iter().sum::<f32>() / 2.0;
    let is_median = |knot: &usize| {
        rest -= counts[*knot];
        rest <= 0.0
    };
    let typical = order.into_iter().find(is_median).expect("the counts add up to more than half");
    let variance = variances[typical];
    for knot in 0..KNOTS {
        let brighter = ((knot + 1) as f32 / (typical + 1) as f32).powi(2).max(1.0);
        let excess = (variances[knot] / (LEVEL_LIMIT * variance * brighter)).max(1.0);
        variances[knot] /= excess;
        counts[knot] /= excess * excess;
    }
}
