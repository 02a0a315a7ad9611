// The FFT of one line of LENGTH points, which the build sets to a multiple of 256, by LENGTH / 16
// threads in three steps of radix 16, LENGTH / 256 and 16.
//
// Before and after, thread t holds points t, t + kLineThreads, ... so that neighbouring threads
// touch neighbouring memory and nothing is ever reordered.
#pragma once
#include "dft.h"

constexpr int kLength = LENGTH;
constexpr int kLineThreads = kLength / 16;
constexpr int kMiddleRadix = kLength / 256;
// The odd pitch keeps the last step free of bank conflicts.
constexpr int kPitch = kLineThreads + 1;
constexpr int kLineShared = 16 * kPitch;

DEVICE_TABLE PowersOfTwo<kLength, kLineThreads> kFirstTwiddles{};
DEVICE_TABLE Twiddles<kLineThreads, kMiddleRadix, 16> kMiddleTwiddles{};

// `shared` holds kLineShared points, `Spacing` apart, so several lines can interleave.
// The whole block must call this, with a barrier between two calls.
template <int Spacing>
DEVICE void line_fft(Complex (&v)[16], unsigned t, Complex* shared) {
  t = opaque(t);
  dft(v);
  Complex twiddle[16];
  kFirstTwiddles.expand(t, twiddle);
  UNROLL for (int k = 0; k < 16; k++) shared[(k * kPitch + t) * Spacing] = k ? v[k] * twiddle[k] : v[k];
  barrier();

  const unsigned low = t % 16, high = t / 16;
  if (kMiddleRadix > 1) {
    UNROLL for (int k = 1; k < kMiddleRadix; k++) twiddle[k] = fetch(kMiddleTwiddles.at[k][low]);
    UNROLL for (int first_row = 0; first_row < 16; first_row += kMiddleRadix) {
      if (first_row + kMiddleRadix > 16 && first_row + high >= 16) break;
      Complex* points = shared + ((first_row + high) * kPitch + low) * Spacing;
      Complex u[kMiddleRadix];
      UNROLL for (int k = 0; k < kMiddleRadix; k++) u[k] = fetch(points[16 * k * Spacing]);
      dft(u);
      UNROLL for (int k = 0; k < kMiddleRadix; k++) points[16 * k * Spacing] = k ? u[k] * twiddle[k] : u[k];
    }
    barrier();
  }

  const Complex* last = shared + (low * kPitch + 16 * high) * Spacing;
  UNROLL for (int k = 0; k < 16; k++) v[k] = fetch(last[k * Spacing]);
  dft(v);
}

// Not divided by the length: the response carries that factor.
template <int Spacing>
DEVICE void line_inverse_fft(Complex (&v)[16], unsigned t, Complex* shared) {
  swap_parts(v);
  line_fft<Spacing>(v, t, shared);
  swap_parts(v);
}
