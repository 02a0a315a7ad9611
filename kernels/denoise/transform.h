// The windowed cosine transform of an 8×8 block that one thread holds in its registers.
#pragma once
#include "maps.h"

using Block = float[64];

// As in interface.rs.
COMPILE_TIME int range_of(int frequency) { return frequency < 3 ? frequency : 2 + frequency / 4; }
COMPILE_TIME int band_of(int coefficient) { return 4 * range_of(coefficient / 8) + range_of(coefficient % 8); }
COMPILE_TIME int band_size(int band) { return (band % 4 < 2 ? 1 : band % 4 * 2 - 2) * (band < 8 ? 1 : band / 4 * 2 - 2); }

template <int kStride>
DEVICE void analyse(const Basis& basis, float* line) {
  float folded[2][4];
  UNROLL for (int i = 0; i < 4; i++) {
    folded[0][i] = line[i * kStride] + line[(7 - i) * kStride];
    folded[1][i] = line[i * kStride] - line[(7 - i) * kStride];
  }
  UNROLL for (int k = 0; k < 8; k++) {
    float sum = basis.analysis[4 * k] * folded[k % 2][0];
    UNROLL for (int i = 1; i < 4; i++) sum += basis.analysis[4 * k + i] * folded[k % 2][i];
    line[k * kStride] = sum;
  }
}

template <int kStride>
DEVICE void synthesise(const Basis& basis, const float* spectrum, float (&line)[8]) {
  UNROLL for (int i = 0; i < 4; i++) {
    float even = basis.synthesis[i] * spectrum[0], odd = basis.synthesis[4 + i] * spectrum[kStride];
    UNROLL for (int k = 2; k < 8; k += 2) {
      even += basis.synthesis[4 * k + i] * spectrum[k * kStride];
      odd += basis.synthesis[4 * k + 4 + i] * spectrum[(k + 1) * kStride];
    }
    line[i] = even + odd;
    line[7 - i] = even - odd;
  }
}

DEVICE void transform(const Basis& basis, Block& block) {
  UNROLL for (int v = 0; v < 8; v++) analyse<1>(basis, block + 8 * v);
  UNROLL for (int u = 0; u < 8; u++) analyse<8>(basis, block + u);
}
