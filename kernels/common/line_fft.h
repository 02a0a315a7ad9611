// mixed_fft.h with as many points for every thread: 16 for a LENGTH that is a multiple of 256, or else 12 for one of 144.
//
// Before and after, thread t holds points t, t + kLineThreads, ... so that neighbouring threads
// touch neighbouring memory and nothing is ever reordered.
#pragma once

constexpr int kPoints = LENGTH % 256 == 0 ? 16 : 12;
constexpr int kLineThreads = LENGTH / kPoints;
#include "mixed_fft.h"

template <int Spacing>
DEVICE void line_fft(Complex (&v)[kPoints], unsigned t, Complex* shared) {
  mixed_fft<Spacing, false>(v, v, opaque(t), shared);
}

template <int Spacing>
DEVICE void line_inverse_fft(Complex (&v)[kPoints], unsigned t, Complex* shared) {
  mixed_inverse_fft<Spacing, false>(v, v, opaque(t), shared);
}
