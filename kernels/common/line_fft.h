// mixed_fft.h for a LENGTH that is a multiple of 256, with 16 points for every thread.
//
// Before and after, thread t holds points t, t + kLineThreads, ... so that neighbouring threads
// touch neighbouring memory and nothing is ever reordered.
#pragma once

constexpr int kLineThreads = LENGTH / 16;
#include "mixed_fft.h"

template <int Spacing>
DEVICE void line_fft(Complex (&v)[16], unsigned t, Complex* shared) {
  mixed_fft<Spacing, false>(v, v, opaque(t), shared);
}

template <int Spacing>
DEVICE void line_inverse_fft(Complex (&v)[16], unsigned t, Complex* shared) {
  mixed_inverse_fft<Spacing, false>(v, v, opaque(t), shared);
}
