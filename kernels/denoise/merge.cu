// The first pass: blends the frames, and fades out what does not stand out from the noise.
// src/elements/denoise/mod.rs has the method.
#include "network.h"
#include "place.h"

// This file is built once for each quality, and the build calls what varies LENGTH.
constexpr bool kIsFast = LENGTH;
#if LENGTH
using Blend = FastBlend;
using Fade = FastFade;
#else
using Blend = HighBlend;
using Fade = HighFade;
#endif
constexpr float kLeastShare = 1.0f / SHARE_STEPS;

// What the networks know of a block, beside its coefficients.
struct Setting {
  const Noise& noise;
  float variance;
  State guide;
};

// Averages `other` into `block`, and returns the result's state.
DEVICE State blend(const Setting& setting, const Biases& biases, Block& block, const State& state, Block& other,
                   float other_share) {
  UNROLL for (int k = 0; k < 64; k++) other[k] -= block[k];
  const bool is_there = other_share < 2;
  const float share = state.value[0], expected = share + other_share;
  const float unit = is_there ? reciprocal(setting.variance * expected) : 0;
  Network<Blend> network;
  Feed feed = {network.inputs};
  feed.take_bands<0>(setting.noise, unit, [&](int k) { return other[k]; });
  feed.take(fast_log2(min(other_share, 2.0f)));
  feed.take(state);
  feed.take(setting.guide);
  if (!kIsFast) {
    const float weight = share * reciprocal(expected);
    feed.take_bands<1>(setting.noise, reciprocal(setting.variance), [&](int k) { return block[k] + weight * other[k]; });
  }
  Factors factors = network.run(biases, setting.noise, unit);

  const float ratio = (other_share + kLeastShare) * reciprocal(share), one = is_there ? 1 : 1e30f;
  UNROLL for (int band = 0; band < BANDS; band++) {
    factors.by_band[band] = one + ratio * factors.by_band[band];
    factors.by_energy[band] *= ratio;
  }
  float total = 0;
  UNROLL for (int k = 0; k < 64; k++) {
    const float gain = reciprocal(factors.of(k, other[k]));
    block[k] += gain * other[k];
    total += gain;
  }
  State result = {{max(share - share * total * (1.0f / 64), kLeastShare)}};
  UNROLL for (int i = 1; i < STATE_FLOATS; i++) {
    result.value[i] = 4 * network.other(i - 1) * reciprocal(1 + abs(network.other(i - 1)));
  }
  return result;
}

DEVICE void fade_noise(const Setting& setting, const Biases& biases, Block& block, const State& state) {
  const float unit = reciprocal(setting.variance * state.value[0]);
  Network<Fade> network;
  Feed feed = {network.inputs};
  feed.take_bands<1>(setting.noise, unit, [&](int k) { return block[k]; });
  feed.take(state);
  feed.take(setting.guide);
  const Factors factors = network.run(biases, setting.noise, unit);
  UNROLL for (int k = 1; k < 64; k++) {
    const float factor = factors.of(k, block[k]);
    block[k] -= block[k] * reciprocal(1 + factor * factor);
  }
}

KERNEL(merge_blocks, 255) {
  SHARED(Quad, shared, kSharedQuads);
  const Place<4> place;
  // All the loads come first, so that the thread waits for them only once.
  Block block, other;
  State state = exists(p.past_states) ? state_around(p.past_states, place.i, place.j) : useless_state();
  float other_share = state.value[0];
  state.value[0] = 1;
  const bool repeats = is_repeat(p.stamp);
  place.load(p.current, block);
  place.load(p.past, other);
  const Setting setting = {p.channel.noise, place.variance(p.channel), place.guide(p.channel)};
  transform(p.basis, block);

  // The past, and then the later frames.
  NO_UNROLL for (unsigned frame = 0;; frame++) {
    transform(p.basis, other);
    if (frame == 0 && repeats) {
      UNROLL for (int k = 0; k < 64; k++) block[k] = other[k];
      state = state_at(p.past_states, place.i, place.j);
    } else {
      const State blended = blend(setting, p.blend_biases[frame > 0], block, state, other, other_share);
      UNROLL for (int i = 0; i < STATE_FLOATS; i++) state.value[i] = (i == 0 || frame == 0 ? blended : state).value[i];
    }
    const Map& average = p.averages[frame > 0];
    if (frame == 0 || (frame == p.later_count && exists(average))) {
      place.write(p.basis, block, shared, average);
      if (place.owns(p.states[0])) store_state(p.states[frame > 0], place.i, place.j, state);
    }
    if (frame == p.later_count) break;
    place.load(p.later[frame], other);
    other_share = state_around(p.later_states[frame], place.i, place.j).value[0];
  }

  if (!kIsFast && place.owns(p.means)) row(p.means, place.j)[place.i] = block[0];
  fade_noise(setting, p.fade_biases, block, state);
  place.write(p.basis, block, shared, p.estimate, &p.channel.frame);
}
