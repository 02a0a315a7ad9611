// Conversions between float32 and fp16.
#pragma once
#include <cmath>
#include <cstring>

__attribute__((always_inline)) inline float float_of(unsigned short half) {
  // With these bits in a float32's places, only the exponent's bias is left to put right.
  const unsigned size = (half & 0x7fff) << 13, bits = unsigned(half >> 15) << 31 | size | (size >= 0xf800000 ? 0x70000000 : 0);
  float value;
  memcpy(&value, &bits, sizeof value);
  return size && size < 0x800000 ? (half >> 15 ? -1 : 1) * (half & 0x3ff) / 16777216.0f : value * 5.192296858534828e33f;
}

__attribute__((always_inline)) inline unsigned short half_of(float value) {
  unsigned bits;
  memcpy(&bits, &value, sizeof bits);
  const unsigned sign = bits >> 16 & 0x8000, size = bits & 0x7fffffff;
  if (size >= 0x477ff000) return sign | (size > 0x7f800000 ? 0x7e00 : 0x7c00);
  if (size < 0x38800000) return sign | std::lrint(std::fabs(value) * (1 << 24));
  // Ties go to the even neighbour.
  return sign | (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
}
