//! One channel's noise, as a curve over brightness times a spectrum.

use std::array::from_fn;

use crate::kernels::denoise::{BANDS, KNOTS};

/// No band is taken to have less than this share of the mean noise.
const LEAST_SHARE: f32 = 0.08;

/// Keeps the filter's quotients finite. Noise this weak changes no sample.
pub const LEAST_VARIANCE: f32 = 1e-4;

/// The band of a block's coefficient. The ranges on each axis are 0, 1 to 2, 3 to 4 and 5 to 7.
pub fn band_of(coefficient: usize) -> usize {
    let range = |frequency: usize| frequency.div_ceil(2).min(3);
    4 * range(coefficient / 8) + range(coefficient % 8)
}

pub fn band_size(band: usize) -> f32 {
    const SIZES: [f32; 4] = [1.0, 2.0, 2.0, 3.0];
    SIZES[band / 4] * SIZES[band % 4]
}

/// The knots are closer in the dark, where noise changes fastest with brightness.
pub fn knot_scale(white: f32) -> f32 {
    ((KNOTS - 1) * (KNOTS - 1)) as f32 / white
}

#[derive(Clone)]
pub struct Model {
    /// The variance of a sample at each knot.
    pub by_level: [f32; KNOTS],
    /// Factors on that, whose mean is 1.
    pub by_band: [f32; BANDS],
    /// How much more noise outlasts an average of frames than if each had its own.
    pub lingering: f32,
    /// How much of the picture is at each knot.
    counts: [f32; KNOTS],
}

pub fn weighted_energy(bands: &[f32], weights: &[f32; BANDS]) -> f32 {
    let mut sums = [0.0; 4];
    for (energies, weights) in bands.as_chunks::<4>().0.iter().zip(weights.as_chunks::<4>().0) {
        sums = from_fn(|i| sums[i] + energies[i] * weights[i]);
    }
    sums.iter().sum()
}

impl Model {
    pub const SILENT: Self = Self {
        by_level: [0.0; KNOTS],
        by_band: [1.0; BANDS],
        lingering: 1.0,
        counts: [1.0; KNOTS],
    };

    /// `by_band` may have any mean.
    pub fn new(by_level: [f32; KNOTS], by_band: [f32; BANDS], counts: [f32; KNOTS]) -> Self {
        let mean = weighted_energy(&by_band, &Self::SILENT.weights()).max(f32::MIN_POSITIVE);
        let mut by_band = by_band.map(|share| (share / mean).max(LEAST_SHARE));
        // A patch's mean is the picture, or its flicker. Its noise is taken to be like its neighbours'.
        by_band[0] = by_band[1].max(by_band[4]);
        Self { by_level: by_level.map(|variance| variance * mean), by_band, lingering: 1.0, counts }
    }

    /// With these, a patch of this noise has its variance as its [`weighted_energy`].
    pub fn weights(&self) -> [f32; BANDS] {
        from_fn(|band| if band == 0 { 0.0 } else { band_size(band) / (63.0 * self.by_band[band]) })
    }

    fn mean(&self, value: impl Fn(usize) -> f32) -> f32 {
        let sum: f32 = (0..KNOTS).map(|knot| self.counts[knot] * value(knot)).sum();
        sum / self.counts.iter().sum::<f32>()
    }

    /// Over the whole picture.
    pub fn variance(&self) -> f32 {
        self.mean(|knot| self.by_level[knot])
    }

    /// The ratio of the two variances at equal brightness.
    pub fn ratio_to(&self, other: &Self) -> f32 {
        let ratio = |knot: usize| {
            (self.by_level[knot] + LEAST_VARIANCE) / (other.by_level[knot] + LEAST_VARIANCE)
        };
        self.mean(|knot| ratio(knot).ln()).exp()
    }

    pub fn scaled(&self, factor: f32) -> Self {
        Self { by_level: self.by_level.map(|variance| variance * factor), ..*self }
    }

    /// With no variance above the other's at that brightness.
    pub fn at_most(&self, other: &Self) -> Self {
        let by_level = from_fn(|knot| self.by_level[knot].min(other.by_level[knot]));
        Self { by_level, ..*self }
    }

    pub fn with_bands(&self, by_band: [f32; BANDS]) -> Self {
        Self::new(self.by_level, by_band, self.counts)
    }

    pub fn approach(&mut self, other: &Self, weight: f32) {
        self.lingering += weight * (other.lingering - self.lingering);
        let pairs = [
            (&mut self.by_level[..], &other.by_level[..]),
            (&mut self.by_band, &other.by_band),
            (&mut self.counts, &other.counts),
        ];
        for (ours, theirs) in pairs {
            ours.iter_mut()
                .zip(theirs)
                .for_each(|(ours, theirs)| *ours += weight * (theirs - *ours));
        }
    }
}
