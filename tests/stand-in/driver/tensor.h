// kernels/platform/tensor.h for the host.
#pragma once
#include "platform.h"

inline unsigned pack_halves(float low, float high) { return half_of(low) | unsigned(half_of(high)) << 16; }
inline void unpack_halves(unsigned word, float& low, float& high) { low = float_of(word), high = float_of(word >> 16); }

template <class Operation>
unsigned on_both_halves(unsigned a, unsigned b, Operation operation) {
  return pack_halves(operation(float_of(a), float_of(b)), operation(float_of(a >> 16), float_of(b >> 16)));
}
inline unsigned subtract_halves(unsigned a, unsigned b) { return on_both_halves(a, b, [](float a, float b) { return a - b; }); }
inline unsigned min_halves(unsigned a, unsigned b) { return on_both_halves(a, b, min<float>); }
inline unsigned max_halves(unsigned a, unsigned b) { return on_both_halves(a, b, max<float>); }

inline void multiply_matrices(float (&c)[4], unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1) {
  multiply_in_warp(c, {a0, a1, a2, a3}, {b0, b1});
}
inline void multiply_matrices(float (&c)[4], unsigned a0, unsigned a1, unsigned b0) { multiply_in_warp(c, {a0, a1, 0, 0}, {b0, 0}); }
