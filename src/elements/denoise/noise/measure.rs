//! Tells the noise in some patches from their detail, with the network of scripts/denoiser/meter.py.
//!
//! Noise is much the same all over a picture, and detail or motion can only add to it. So the network
//! describes each patch, and then in a few rounds compares it with what all patches have shown so far.
//! Each round decides how far a patch is to be trusted, and what it says of the noise at its brightness.
//! The trusted patches' spectra are then corrected for what a camera or a codec has done to them.

use std::array::from_fn;

use once_cell::sync::Lazy;

use super::super::steps::PatchNotes;
use super::model::{Levels, Model};
use crate::kernels::denoise::networks::{Layer, layers};
use crate::kernels::denoise::{BANDS, KNOTS, VIEWS, band_size};
use crate::lanes::{LANES, Lanes};
use crate::numeric::lerp;

const ROUNDS: usize = 3;
/// The numbers that describe a patch.
const WIDTH: usize = 24;
const ENERGIES: usize = VIEWS * BANDS;
/// The network reckons in the levels of 8 bits. Less energy than this is none.
const LEAST_ENERGY: f32 = 0.01;
/// No band is taken to have less than this share of the mean noise.
const LEAST_SHARE: f32 = 0.004;
/// Unless this share of the patches have changed, a frame is the last one again.
const LEAST_CHANGED: f32 = 0.05;
/// Unless this share could hold noise, the picture is a drawing.
const LEAST_NOISY: f32 = 0.125;
/// Neighbouring samples in a patch.
const PAIRS: f32 = 112.0;
/// A patch with more than this share of equal neighbours, and yet this much energy, is drawn.
const DRAWN_TIES: f32 = 0.3;
const DRAWN_ENERGY: f32 = 4.0;

struct Round {
    context: Layer,
    revision: Layer,
    vote: Layer,
}

struct Weights {
    patch: Layer,
    rounds: [Round; ROUNDS],
    summary: Layer,
    afterthought: Layer,
    verdict: Layer,
}

static WEIGHTS: Lazy<Weights> = Lazy::new(|| {
    let mut next = layers(include_bytes!("../../../../kernels/denoise/weights/meter.f32"));
    Weights {
        patch: next(),
        rounds: from_fn(|_| Round { context: next(), revision: next(), vote: next() }),
        summary: next(),
        afterthought: next(),
        verdict: next(),
    }
});

/// Of a view's bands, without the block's own mean.
fn detail<T: std::ops::Mul<f32, Output = T> + std::ops::Add<Output = T> + Copy>(bands: &[T]) -> T {
    let part = |band: usize| bands[band] * (band_size(band) as f32 / 63.0);
    (2..BANDS).fold(part(1), |sum, band| sum + part(band))
}

/// Noise is at most so many octaves stronger than what changes between frames, and more is a pattern.
/// Coarse noise lasts longest.
fn most_lasting(band: usize) -> f32 {
    4.0 + 3.0 / band_size(band) as f32
}

fn feature(octaves: f32) -> f32 {
    octaves.clamp(-14.0, 14.0) / 4.0
}

fn features(octaves: Lanes) -> Lanes {
    octaves.clamp(-14.0, 14.0) * 0.25
}

fn rectified(values: Vec<f32>) -> Vec<f32> {
    values.into_iter().map(|value| value.max(0.0)).collect()
}

/// What is the same for all patches.
#[derive(Clone, Copy)]
struct Facts {
    levels: Levels,
    divisor: f32,
    has_difference: bool,
    is_colour: bool,
}

/// Sixteen patches.
struct Batch {
    energies: [Lanes; ENERGIES],
    /// The mean logarithm of the energies in the frame.
    scores: Lanes,
    /// Their weights on the knots.
    nearness: [Lanes; KNOTS],
    /// Each one's weight, before and after it has been judged. A letterbox's bars have none.
    counts: Lanes,
    trust: Lanes,
    /// Its weight in the picture's mean noise, to which nothing flat belongs.
    shares: Lanes,
    /// The logarithm of the variance that each speaks for.
    opinions: Lanes,
    description: [Lanes; WIDTH],
}

impl Batch {
    fn new(notes: &[PatchNotes], facts: Facts) -> Self {
        let Facts { levels, divisor, has_difference, is_colour } = facts;
        let each = |index: usize| Lanes::each(|lane| notes[lane.min(notes.len() - 1)][index]);
        // The means of a patch and of its surroundings are the picture.
        let is_mean = |index: usize| index.is_multiple_of(2 * BANDS);
        let energies: [_; ENERGIES] =
            from_fn(|i| each(i) * (f32::from(!is_mean(i)) / divisor) + LEAST_ENERGY);
        let logarithms = energies.map(Lanes::log2);
        let (scores, coarse) = (detail(&logarithms), detail(&energies[2 * BANDS..]));
        let positions = Lanes(each(ENERGIES).0.map(|level| levels.position(level)));
        let nearness = from_fn(|knot| {
            Lanes::each(|lane| (1.0 - (positions.0[lane] - knot as f32).abs()).max(0.0))
        });
        let count = |lane: usize| f32::from(coarse.0[lane] > 2.0 * LEAST_ENERGY) + 1e-9;
        let counts = Lanes::each(|lane| if lane < notes.len() { count(lane) } else { 0.0 });
        let ties = each(ENERGIES + 1) / PAIRS;
        let shares = counts * Lanes(ties.0.map(|ties| if ties < 1.0 { 1.0 } else { 1e-3 }));

        let mut inputs = logarithms.map(|logarithm| features(logarithm - scores)).to_vec();
        if !has_difference {
            inputs[BANDS..2 * BANDS].fill(Lanes::ZERO);
        }
        inputs.extend([features(scores), ties]);
        inputs.push(positions / (KNOTS - 1) as f32);
        let flags = [has_difference, is_colour, levels.span > 510.0, true];
        inputs.extend(flags.map(|flag| Lanes::all(flag.into())));
        let mut description = [Lanes::ZERO; WIDTH];
        WEIGHTS.patch.of_lanes(&[0.0; WIDTH], &inputs, &mut description);
        let description = description.map(|lanes| lanes.max(Lanes::ZERO));
        Self {
            energies,
            scores,
            nearness,
            counts,
            trust: counts,
            shares,
            opinions: scores,
            description,
        }
    }

    fn on_curve(&self, by_level: &[f32; KNOTS]) -> Lanes {
        (0..KNOTS).fold(Lanes::ZERO, |sum, knot| sum + self.nearness[knot] * by_level[knot])
    }

    fn vote(&mut self, round: &Round, context: &[f32], by_level: &[f32; KNOTS], overall: f32) {
        let above = [self.scores - self.on_curve(by_level), self.scores - overall].map(features);
        let mut outputs = [Lanes::ZERO; WIDTH];
        round.revision.of_lanes(context, &[&self.description[..], &above].concat(), &mut outputs);
        for (described, output) in self.description.iter_mut().zip(outputs) {
            *described += output.max(Lanes::ZERO);
        }
        round.vote.of_lanes(&[0.0; 4], &self.description, &mut outputs);
        self.trust = self.counts * outputs[0].clamp(-12.0, 12.0).exp2();
        self.opinions = self.scores + outputs[1];
    }
}

/// The weighted mean of each of the values that a batch has.
fn means<const N: usize>(
    batches: &[Batch],
    weights: impl Fn(&Batch) -> Lanes,
    value: impl Fn(&Batch, usize) -> Lanes,
) -> [f32; N] {
    let (mut sums, mut total) = ([Lanes::ZERO; N], Lanes::ZERO);
    for batch in batches {
        let weights = weights(batch);
        total += weights;
        sums.iter_mut().enumerate().for_each(|(i, sum)| *sum += weights * value(batch, i));
    }
    sums.map(|sum| sum.sum() / total.sum())
}

/// What all patches are like, and what the trusted ones are like.
fn described(batches: &[Batch]) -> Vec<f32> {
    let all: [_; WIDTH] = means(batches, |batch| batch.counts, |batch, i| batch.description[i]);
    [all, means(batches, |batch| batch.trust, |batch, i| batch.description[i])].concat()
}

/// The trusted opinions at each knot. A knot with few patches goes by its neighbours.
fn curve(batches: &[Batch]) -> [f32; KNOTS] {
    let trust = |batch: &Batch| batch.trust;
    let weights: [_; KNOTS] = means(batches, trust, |batch, knot| batch.nearness[knot]);
    let sums: [_; KNOTS] =
        means(batches, trust, |batch, knot| batch.nearness[knot] * batch.opinions);
    let spread = |values: &[f32], knot: usize| -> f32 {
        (0..KNOTS).map(|other| values[other] / (1 + 4 * knot.abs_diff(other).pow(4)) as f32).sum()
    };
    from_fn(|knot| spread(&sums, knot) / spread(&weights, knot))
}

pub struct Measurement {
    pub model: Model,
    /// The typical energy of the frame's patches, texture and all.
    pub busyness: f32,
    /// Not for a first frame, or one that repeats the last.
    pub has_difference: bool,
}

/// What brings the energies to those of a picture of 8 bits. It goes by the picture, since a dim one
/// uses little of its format. And it goes by the usual detail too, or one very bright thing would
/// make all the rest look flat.
fn divisor(notes: &[PatchNotes], levels: Levels) -> f32 {
    let varied = notes.iter().filter(|notes| notes[ENERGIES + 1] < PAIRS);
    let octaves: Vec<_> = varied.map(|notes| (detail(notes) + LEAST_ENERGY).log2()).collect();
    let usual = (octaves.iter().sum::<f32>() / octaves.len().max(1) as f32).exp2();
    (levels.span / 255.0).powi(2).min(usual / 4.0).max(1.0)
}

/// `first` is the first channel's noise, unless this is that channel.
pub fn measure(notes: &[PatchNotes], first: Option<&Model>) -> Measurement {
    let brightnesses = || notes.iter().map(|notes| notes[ENERGIES]);
    let darkest = brightnesses().fold(f32::MAX, f32::min);
    let levels = Levels { darkest, span: brightnesses().fold(darkest, f32::max) - darkest + 1.0 };
    let divisor = divisor(notes, levels);
    let share = |test: &dyn Fn(&PatchNotes) -> bool| {
        notes.iter().filter(|notes| test(notes)).count() as f32 / notes.len() as f32
    };
    let could_hold_noise = |notes: &PatchNotes| {
        let ties = notes[ENERGIES + 1] / PAIRS;
        ties < 1.0 && (ties <= DRAWN_TIES || detail(notes) <= DRAWN_ENERGY * divisor)
    };
    if share(&could_hold_noise) <= LEAST_NOISY {
        return Measurement { model: Model::white(0.0), busyness: 0.0, has_difference: false };
    }
    let has_difference =
        share(&|notes| detail(&notes[BANDS..]) > LEAST_ENERGY * divisor) > LEAST_CHANGED;

    let facts = Facts { levels, divisor, has_difference, is_colour: first.is_some() };
    let mut batches: Vec<_> = notes.chunks(LANES).map(|notes| Batch::new(notes, facts)).collect();
    let opinion = |batches: &[Batch]| means::<1>(batches, |b| b.trust, |b, _| b.opinions)[0];
    let mut overall = opinion(&batches);
    let (busyness, mut by_level) = (overall.exp2() * divisor, [overall; KNOTS]);
    for round in &WEIGHTS.rounds {
        let context = round.context.of(&[&described(&batches), &[1.0]]);
        batches.iter_mut().for_each(|batch| batch.vote(round, &context, &by_level, overall));
        (overall, by_level) = (opinion(&batches), curve(&batches));
    }

    let description = described(&batches);
    for batch in &mut batches {
        let variances = batch.on_curve(&by_level).exp2();
        batch.energies = batch.energies.map(|energy| energy / variances);
    }
    let mut typical: [_; ENERGIES] =
        means(&batches, |batch| batch.trust, |batch, i| batch.energies[i]).map(f32::log2);
    let mut spectra = typical.map(feature);
    if !has_difference {
        spectra[BANDS..2 * BANDS].fill(0.0);
    }
    let mut known = vec![0.0; WEIGHTS.summary.outputs + 1];
    if let Some((first, summary)) = first.and_then(|first| Some((first, first.summary.as_ref()?))) {
        known = [&summary[..], &[feature((first.variance() / divisor).log2())]].concat();
    }
    let inputs = [&description[..], &spectra, &known, &[feature(overall), 1.0]];
    let mut summary = rectified(WEIGHTS.summary.of(&inputs));
    let afterthought = rectified(WEIGHTS.afterthought.of(&[&summary, &[1.0]]));
    summary.iter_mut().zip(afterthought).for_each(|(value, more)| *value += more);

    // Each band lies between what the frame shows and what the difference shows, and is then corrected.
    let verdict = WEIGHTS.verdict.of(&[&summary, &[1.0]]);
    typical[0] = typical[1].max(typical[4]);
    let by_band: [_; BANDS] = from_fn(|band| {
        let leaning = f32::from(has_difference) * (0.5 + 0.5 * verdict[band].tanh());
        let most =
            if has_difference { typical[BANDS + band] + most_lasting(band) } else { f32::MAX };
        (lerp(typical[band], typical[BANDS + band], leaning) + verdict[BANDS + band])
            .min(most)
            .exp2()
    });
    let mean = detail(&by_band);
    let model = Model {
        levels,
        by_level: by_level.map(|octaves| octaves.exp2() * mean * divisor),
        by_band: by_band.map(|variance| variance / mean + LEAST_SHARE),
        shares: means(&batches, |batch| batch.shares, |batch, knot| batch.nearness[knot]),
        summary: Some(summary),
    };
    Measurement { model, busyness, has_difference }
}
