//! One channel's noise, as a curve over brightness times a spectrum.

use std::array::from_fn;

use crate::kernels::denoise::networks::{Network, Networks};
use crate::kernels::denoise::{BANDS, Biases, KNOTS, Noise};
use crate::numeric::lerp;

/// Keeps the filter's quotients finite. Noise this weak changes no sample.
pub const LEAST_VARIANCE: f32 = 1e-4;

/// The levels over which the knots are spread. They are closer in the dark, where noise changes fastest.
#[derive(Clone, Copy)]
pub struct Levels {
    pub darkest: f32,
    pub span: f32,
}

impl Levels {
    /// Among the knots.
    pub fn position(self, level: f32) -> f32 {
        ((level - self.darkest) / self.span).clamp(0.0, 1.0).sqrt() * (KNOTS - 1) as f32
    }

    fn at_knot(self, knot: usize) -> f32 {
        self.darkest + self.span * (knot as f32 / (KNOTS - 1) as f32).powi(2)
    }
}

#[derive(Clone)]
pub struct Model {
    pub levels: Levels,
    /// The variance of a sample at each knot.
    pub by_level: [f32; KNOTS],
    /// Factors on that, whose mean is 1.
    pub by_band: [f32; BANDS],
    /// The share of the picture that is at each knot.
    pub shares: [f32; KNOTS],
    /// What else the meter made of the noise, such as how long it lasts. Not if it was not measured.
    pub summary: Option<Vec<f32>>,
}

impl Model {
    pub fn white(sigma: f32) -> Self {
        Self {
            levels: Levels { darkest: 0.0, span: 1.0 },
            by_level: [sigma * sigma; KNOTS],
            by_band: [1.0; BANDS],
            shares: [1.0 / KNOTS as f32; KNOTS],
            summary: None,
        }
    }

    fn mean(&self, value: impl Fn(usize) -> f32) -> f32 {
        (0..KNOTS).map(|knot| self.shares[knot] * value(knot)).sum()
    }

    /// Over the whole picture.
    pub fn variance(&self) -> f32 {
        self.mean(|knot| self.by_level[knot])
    }

    fn variance_at(&self, level: f32) -> f32 {
        let position = self.levels.position(level);
        let knot = (position as usize).min(KNOTS - 2);
        lerp(self.by_level[knot], self.by_level[knot + 1], position - knot as f32)
    }

    /// The ratio of the two variances at equal brightness.
    pub fn ratio_to(&self, other: &Self) -> f32 {
        let ratio = |knot: usize| {
            let theirs = other.variance_at(self.levels.at_knot(knot));
            (self.by_level[knot] + LEAST_VARIANCE) / (theirs + LEAST_VARIANCE)
        };
        self.mean(|knot| ratio(knot).ln()).exp()
    }

    /// Takes the other's knots.
    pub fn approach(&mut self, other: &Self, weight: f32) {
        self.by_level = from_fn(|knot| self.variance_at(other.levels.at_knot(knot)));
        self.levels = other.levels;
        let approach = |ours: &mut [f32], theirs: &[f32]| {
            ours.iter_mut().zip(theirs).for_each(|(our, their)| *our = lerp(*our, *their, weight));
        };
        approach(&mut self.by_level, &other.by_level);
        approach(&mut self.by_band, &other.by_band);
        approach(&mut self.shares, &other.shares);
        match (&mut self.summary, &other.summary) {
            (Some(ours), Some(theirs)) => approach(ours, theirs),
            (None, theirs) => self.summary.clone_from(theirs),
            (Some(_), None) => {}
        }
    }

    /// With its standard deviation multiplied by `strength`.
    pub fn noise(&self, strength: f32) -> Noise {
        Noise {
            by_level: self.by_level.map(|own| (own * strength * strength).max(LEAST_VARIANCE)),
            darkest: self.levels.darkest,
            knot_scale: ((KNOTS - 1) * (KNOTS - 1)) as f32 / self.levels.span,
            whitening: self.by_band.map(f32::recip),
        }
    }

    /// What is the same for all blocks reaches the networks through their biases, at no cost to a block.
    pub fn biases(&self, networks: &Networks, is_colour: bool) -> AllBiases {
        let mut traits = vec![0.0; networks.traits.outputs];
        if let Some(summary) = &self.summary {
            traits = networks.traits.of(&[summary]).into_iter().map(f32::tanh).collect();
        }
        let spectrum = self.by_band.map(f32::log2);
        let biases = |network: &Network, is_later: bool| {
            let flags = [self.summary.is_some(), is_colour, is_later, true].map(f32::from);
            let found = network.biases.of(&[&spectrum, &traits, &flags]);
            Biases { values: from_fn(|index| found.get(index).copied().unwrap_or(0.0)) }
        };
        AllBiases {
            blend: [false, true].map(|is_later| biases(&networks.blend, is_later)),
            fade: biases(&networks.fade, false),
            wiener: networks.wiener.as_ref().map(|network| biases(network, false)),
        }
    }
}

pub struct AllBiases {
    /// For the past, and for later frames.
    pub blend: [Biases; 2],
    pub fade: Biases,
    pub wiener: Option<Biases>,
}
