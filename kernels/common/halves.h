// Complex points as words of two fp16 numbers.
#pragma once
#include <tensor.h>

#include "complex.h"

DEVICE unsigned pack(Complex point) { return pack_halves(point.re, point.im); }

DEVICE Complex unpack(unsigned word) {
  Complex point;
  unpack_halves(word, point.re, point.im);
  return point;
}

// From 1024 on, fp16 counts in ones. So a byte under these bits is that much over 1024, and rounding to fp16
// there leaves the nearest level in the low byte.
constexpr float kWholeNumbers = 1024;
constexpr unsigned kWholeNumberBits = 0x64006400;

// Rounding errors grow with the numbers, so 8-bit levels are transformed less this one.
constexpr int kMiddleLevel = 128;

// `levels` has a byte in each half, under kWholeNumberBits.
DEVICE unsigned from_middle(unsigned levels) { return subtract_halves(levels, kWholeNumberBits + kMiddleLevel * 0x10001); }

// The points whose parts are the bytes of `real` and `imaginary`.
DEVICE void points_of_quads(unsigned real, unsigned imaginary, unsigned (&points)[4]) {
  const unsigned both[2] = {permute(real, imaginary, 0x5140), permute(real, imaginary, 0x7362)};
  UNROLL for (int j = 0; j < 4; j++) points[j] = from_middle(permute(both[j / 2], kWholeNumberBits, j % 2 ? 0x5352 : 0x5150));
}

// Bytes 0 and 2 are the nearest 8-bit levels to these, less kWholeNumbers.
DEVICE unsigned saturated(float low, float high) {
  return min_halves(max_halves(pack_halves(low, high), kWholeNumberBits), kWholeNumberBits + 0x00ff00ff);
}
