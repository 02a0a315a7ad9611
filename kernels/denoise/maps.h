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

DEVICE bool is_repeat(const Stamp& stamp) { return stamp.mark.address != 0 && stamp.mark[0] != stamp.frame; }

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

DEVICE Pair& vector_at(const Map& vectors, int x, int y) {
  Pair* const all = reinterpret_cast<Pair*>(static_cast<float*>(vectors.data));
  return all[within(y, vectors.height) * vectors.width + within(x, vectors.width)];
}

// A place on a channel's canvas, as one on the first channel's.
DEVICE int on_guide(int position, int step) { return (position - MARGIN) * step + MARGIN; }

// The motion at a place on a channel's canvas, in that channel's samples.
DEVICE Pair motion_at(const Map& vectors, int cell, Scale scale, int x, int y) {
  const int shift = cell == 8 ? 3 : 4;
  const Pair vector = vector_at(vectors, on_guide(x, scale.across) >> shift, on_guide(y, scale.down) >> shift);
  return {{vector.value[0] * reciprocal(scale.across), vector.value[1] * reciprocal(scale.down)}};
}

// `brightness` is the first channel at a quarter of its size.
DEVICE float brightness_at(const Map& brightness, Scale scale, int x, int y) {
  return around(brightness, on_guide(x, scale.across) >> 2, on_guide(y, scale.down) >> 2);
}
