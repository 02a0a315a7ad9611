//! The small networks that set each block's gains, for sixteen blocks at a time.

use crate::kernels::denoise::networks::Network;
use crate::kernels::denoise::{
    BANDS, Biases, MOST_BIASES, Noise, STATE_FLOATS, SURELY_REAL, band_of, band_size,
};
use crate::lanes::{Lanes, one_turn_at_a_time};

/// The share of one frame's noise variance that blocks have left, and what the network remembers of them.
pub type States = [Lanes; STATE_FLOATS];

/// Keeps a factor finite, so that its product with no energy is 0.
#[inline(always)]
pub fn power(exponent: Lanes) -> Lanes {
    exponent.min(Lanes::all(30.0)).exp2()
}

/// For an energy in variances of the noise. Its ends are what the networks were trained on.
#[inline(always)]
pub fn octaves(energy: Lanes) -> Lanes {
    (energy + 0.125).log2().min(Lanes::all(12.0))
}

/// Room for one network after another. Its first inputs are the energies of the bands that it weighs.
pub struct Gains {
    inputs: Vec<Lanes>,
    layers: [Vec<Lanes>; 2],
    /// A factor for each band, and one on a coefficient's own energy.
    by_band: [Lanes; BANDS],
    by_energy: [Lanes; BANDS],
}

impl Gains {
    pub fn new() -> Self {
        let (bands, layer) = ([Lanes::ZERO; BANDS], vec![Lanes::ZERO; MOST_BIASES]);
        Self {
            inputs: Vec::new(),
            layers: [layer.clone(), layer],
            by_band: bands,
            by_energy: bands,
        }
    }

    #[inline(always)]
    pub fn take(&mut self, input: Lanes) {
        self.inputs.push(input);
    }

    #[inline(always)]
    pub fn take_states(&mut self, states: &States) {
        self.take(states[0].log2());
        self.inputs.extend_from_slice(&states[1..]);
    }

    /// `unit` is the reciprocal of the noise's variance, and `value` gives each coefficient.
    #[inline(always)]
    pub fn take_bands(
        &mut self,
        first: usize,
        noise: &Noise,
        unit: Lanes,
        value: impl Fn(usize) -> Lanes,
    ) {
        let mut energies = [Lanes::ZERO; BANDS];
        for k in first..64 {
            let value = value(k);
            energies[band_of(k)] += value * value;
            one_turn_at_a_time();
        }
        for (band, energy) in energies.iter().enumerate().skip(first) {
            self.take(octaves(*energy * unit * (noise.whitening[band] / band_size(band) as f32)));
        }
    }

    /// Sets the factors, and returns the other outputs.
    #[inline(always)]
    pub fn run(
        &mut self,
        network: &Network,
        biases: &Biases,
        noise: &Noise,
        unit: Lanes,
    ) -> [Lanes; 4] {
        let Network { first, middle, last, direct, .. } = network;
        let ([hidden, outputs], width) = (&mut self.layers, first.outputs);
        let hidden = &mut hidden[..width];
        first.of_lanes(&biases.values, &self.inputs, hidden);
        for value in &mut *hidden {
            *value = value.max(Lanes::ZERO);
            one_turn_at_a_time();
        }
        middle.of_lanes(&biases.values[width..], hidden, outputs);
        for (value, more) in hidden.iter_mut().zip(&*outputs) {
            *value += more.max(Lanes::ZERO);
            one_turn_at_a_time();
        }
        last.of_lanes(&biases.values[2 * width..], hidden, outputs);
        let on_energy = (power(outputs[direct.outputs]) + 1.0 / SURELY_REAL as f32) * unit;
        for (i, weight) in direct.weights.iter().enumerate() {
            let band = BANDS - direct.outputs + i;
            self.by_band[band] = (outputs[i] + self.inputs[i] * *weight).exp2();
            self.by_energy[band] = on_energy * noise.whitening[band];
            one_turn_at_a_time();
        }
        self.inputs.clear();
        *outputs[direct.outputs + 1..].first_chunk().expect("there is room to spare")
    }

    /// For the coefficient of this number.
    #[inline(always)]
    pub fn factor(&self, k: usize, value: Lanes) -> Lanes {
        self.by_band[band_of(k)] + self.by_energy[band_of(k)] * value * value
    }
}
