// The small networks that set each block's gains. networks.rs describes their layers.
#pragma once
#include "transform.h"

#include <denoise_networks.h>

// Keeps a factor finite, so that its product with no energy is 0.
DEVICE float power(float exponent) { return fast_exp2(min(exponent, 30.0f)); }

// For an energy in variances of the noise. Its ends are what the networks were trained on.
DEVICE float octaves(float energy) { return min(fast_log2(energy + 0.125f), 12.0f); }

// What a block's coefficients are weighed by: a factor for each band, and one on their own energy.
struct Factors {
  float by_band[BANDS], by_energy[BANDS];

  DEVICE float of(int k, float value) const { return by_band[band_of(k)] + by_energy[band_of(k)] * value * value; }
};

template <class Layer>
DEVICE void apply(const float* biases, const float (&inputs)[Layer::kInputs], float (&outputs)[Layer::kOutputs]) {
  UNROLL for (int o = 0; o < Layer::kOutputs; o++) outputs[o] = biases[o];
  UNROLL for (int i = 0; i < Layer::kInputs; i++) {
    UNROLL for (int o = 0; o < Layer::kOutputs; o++) outputs[o] += Layer::weight(i * Layer::kOutputs + o) * inputs[i];
  }
}

// Writes a network's inputs one after another.
struct Feed {
  float* next;

  DEVICE void take(float input) { *next++ = input; }

  DEVICE void take(const State& state) {
    take(fast_log2(state.value[0]));
    UNROLL for (int i = 1; i < STATE_FLOATS; i++) take(state.value[i]);
  }

  // `unit` is the reciprocal of the noise's variance, and `value` gives each coefficient.
  template <int kFirst, class Value>
  DEVICE void take_bands(const Noise& noise, float unit, Value value) {
    float energies[BANDS] = {};
    UNROLL for (int k = kFirst; k < 64; k++) energies[band_of(k)] += value(k) * value(k);
    UNROLL for (int band = kFirst; band < BANDS; band++) {
      take(octaves(energies[band] * (1.0f / band_size(band)) * (unit * noise.whitening[band])));
    }
  }
};

// Its first inputs are the energies of the bands that it gives factors for.
template <class Layers>
struct Network {
  static constexpr int kWidth = Layers::First::kOutputs, kBands = Layers::Direct::kOutputs;
  static_assert(2 * kWidth + Layers::Last::kOutputs <= MOST_BIASES, "the host sends all its biases");
  float inputs[Layers::First::kInputs], outputs[Layers::Last::kOutputs];

  DEVICE Factors run(const Biases& biases, const Noise& noise, float unit) {
    float hidden[kWidth], more[kWidth];
    apply<typename Layers::First>(biases.values, inputs, hidden);
    UNROLL for (int i = 0; i < kWidth; i++) hidden[i] = max(hidden[i], 0.0f);
    apply<typename Layers::Middle>(biases.values + kWidth, hidden, more);
    UNROLL for (int i = 0; i < kWidth; i++) hidden[i] += max(more[i], 0.0f);
    apply<typename Layers::Last>(biases.values + 2 * kWidth, hidden, outputs);
    Factors factors = {};
    const float on_energy = power(outputs[kBands]) + 1.0f / SURELY_REAL;
    UNROLL for (int i = 0; i < kBands; i++) {
      const int band = BANDS - kBands + i;
      factors.by_band[band] = fast_exp2(outputs[i] + Layers::Direct::weight(i) * inputs[i]);
      factors.by_energy[band] = on_energy * (unit * noise.whitening[band]);
    }
    return factors;
  }

  // The outputs after those.
  DEVICE float other(int index) const { return outputs[kBands + 1 + index]; }
};
