// Reading the maps of floats that the denoiser works on.
#pragma once
#include <samples.h>

#include <denoise_interface.h>

// Floats that move in one instruction.
template <int kCount>
struct alignas(4 * kCount) Floats {
  float value[kCount];
};
using Pair = Floats<2>;
using Quad = Floats<4>;

DEVICE bool exists(const Map& map) { return map.data.address != 0; }

DEVICE bool is_repeat(const Stamp& stamp) { return stamp.mark[0] != stamp.frame; }

// Beyond its edges, a map repeats them.
DEVICE int within(int position, int length) {
  const int low = position < length - 1 ? position : length - 1;
  return low > 0 ? low : 0;
}
DEVICE float* row(const Map& map, int y, int x = 0) { return map.data + (within(y, map.height) * map.width + x); }
DEVICE float at(const Map& map, int x, int y) { return *row(map, y, within(x, map.width)); }

// The mean of the four entries that meet at the top left corner of this one.
DEVICE float around(const Map& map, int x, int y) {
  return 0.25f * ((at(map, x - 1, y - 1) + at(map, x, y - 1)) + (at(map, x - 1, y) + at(map, x, y)));
}

// The share of one frame's noise variance that a block has left, and what the network remembers of it.
using State = Floats<STATE_FLOATS>;
DEVICE State fresh_state() { return {{1}}; }
DEVICE State useless_state() { return {{USELESS}}; }

DEVICE State state_at(const Map& states, int x, int y) {
  State state;
  load_floats(states.data + STATE_FLOATS * (within(y, states.height) * states.width + within(x, states.width)), state.value);
  return state;
}
DEVICE void store_state(const Map& states, int x, int y, const State& state) {
  store_floats(states.data + STATE_FLOATS * (y * states.width + x), state.value);
}

DEVICE State state_around(const Map& states, int x, int y) {
  State four[4], mean;
  UNROLL for (int k = 0; k < 4; k++) four[k] = state_at(states, x - 1 + k % 2, y - 1 + k / 2);
  UNROLL for (int i = 0; i < STATE_FLOATS; i++) {
    mean.value[i] = 0.25f * ((four[0].value[i] + four[1].value[i]) + (four[2].value[i] + four[3].value[i]));
  }
  return mean;
}

DEVICE Pair& vector_at(const Map& vectors, int x, int y) {
  Pair* const all = reinterpret_cast<Pair*>(static_cast<float*>(vectors.data));
  return all[within(y, vectors.height) * vectors.width + within(x, vectors.width)];
}

// A place on a channel's canvas, as one on the first channel's.
DEVICE int on_guide(int position, int step) { return (position - MARGIN) * step + MARGIN; }

// The motion at a place on a channel's canvas, in that channel's samples.
DEVICE Pair motion_at(const Map& vectors, int cell, Scale scale, int x, int y) {
  const int shift = cell == 8 ? 3 : 4, left = on_guide(x, scale.across), top = on_guide(y, scale.down);
  const Pair own = vector_at(vectors, left >> shift, top >> shift);
  const int across = left - cell / 2, down = top - cell / 2, right = across & (cell - 1), low = down & (cell - 1);
  float u = 0, v = 0, total = 0;
  UNROLL for (int k = 0; k < 4; k++) {
    const Pair other = vector_at(vectors, (across >> shift) + k % 2, (down >> shift) + k / 2);
    const float du = other.value[0] - own.value[0], dv = other.value[1] - own.value[1], squared = du * du + dv * dv;
    const int nearness = (k % 2 ? right : cell - right) * (k / 2 ? low : cell - low);
    const float weight = nearness * reciprocal(MOTION_TOLERANCE + squared * squared);
    u += weight * du, v += weight * dv, total += weight;
  }
  u = own.value[0] + u * reciprocal(total), v = own.value[1] + v * reciprocal(total);
  return {{u * reciprocal(scale.across), v * reciprocal(scale.down)}};
}

// `brightness` is the first channel at a quarter of its size.
DEVICE float brightness_at(const Map& brightness, Scale scale, int x, int y) {
  return around(brightness, on_guide(x, scale.across) >> 2, on_guide(y, scale.down) >> 2);
}
