// The FFT of one line of LENGTH points, in three steps whose radices multiply to that. Threads sit out
// the steps that have fewer transforms than there are threads.
// Define kLineThreads, the threads that share a line, before including this.
#pragma once
#include "dft.h"

constexpr int kLength = LENGTH;

struct Radices {
  int first, middle, last;
};

// A split in which no step has more transforms than there are threads. The outer radices are even,
// so that each of a thread's points lies in a known half of the line. Failing that, the middle step
// takes several rounds.
COMPILE_TIME Radices choose_radices() {
  const int least = kLength / kLineThreads;
  for (int first = 16; first >= least; first -= 2)
    for (int last = 16; last >= least; last -= 2) {
      const int middle = kLength / first / last;
      if (first * middle * last == kLength && least <= middle && middle <= 16) return {first, middle, last};
    }
  return {least, kLength / least / least, least};
}
constexpr int kFirst = choose_radices().first, kMiddle = choose_radices().middle, kLast = choose_radices().last;
static_assert(kFirst * kMiddle * kLast == kLength, "this length has no split");
constexpr int kInputThreads = kLength / kFirst, kOutputThreads = kLength / kLast;
// Odd, to spread the later steps over the banks.
constexpr int kPitch = kInputThreads + 1;
constexpr int kLineShared = kFirst * kPitch;

DEVICE_TABLE PowersOfTwo<kLength, kInputThreads> kFirstTwiddles{};
DEVICE_TABLE Twiddles<kInputThreads, kMiddle, kLast> kMiddleTwiddles{};

// Thread t gives points t, t + kInputThreads, ... if it is below kInputThreads, and gets points
// t, t + kOutputThreads, ... if it is below kOutputThreads.
//
// `shared` holds kLineShared points, `Spacing` apart, so several lines can interleave.
// The whole block must call this, with a barrier between two calls.
template <int Spacing, bool HasSpareThreads = true>
DEVICE void mixed_fft(Complex (&input)[kFirst], Complex (&output)[kLast], unsigned t, Complex* shared) {
  if (!HasSpareThreads || t < kInputThreads) {
    dft(input);
    Complex twiddle[kFirst];
    kFirstTwiddles.expand(t, twiddle);
    UNROLL for (int k = 0; k < kFirst; k++) shared[(k * kPitch + t) * Spacing] = k ? input[k] * twiddle[k] : input[k];
  }
  barrier();

  const unsigned row = t % kFirst, place = t / kFirst;
  if (kMiddle > 1) {
    // Over several rounds, a thread keeps its place in the rows, and so its twiddles.
    constexpr bool kHasRounds = kFirst * kLast > kLineThreads;
    static_assert(!(kHasRounds && HasSpareThreads), "spare threads would join the rounds");
    constexpr int kRowsAtOnce = kHasRounds ? kLineThreads / kLast : kFirst;
    const unsigned own_row = kHasRounds ? t / kLast : row, own_place = kHasRounds ? t % kLast : place;
    if (!HasSpareThreads || t < kFirst * kLast) {
      Complex twiddle[kMiddle], v[kMiddle];
      UNROLL for (int k = 1; kHasRounds && k < kMiddle; k++) twiddle[k] = fetch(kMiddleTwiddles.at[k][own_place]);
      UNROLL for (int first_row = 0; first_row < kFirst; first_row += kRowsAtOnce) {
        if (first_row + kRowsAtOnce > kFirst && first_row + own_row >= kFirst) break;
        Complex* points = shared + ((first_row + own_row) * kPitch + own_place) * Spacing;
        UNROLL for (int k = 0; k < kMiddle; k++) v[k] = fetch(points[k * kLast * Spacing]);
        dft(v);
        UNROLL for (int k = 0; k < kMiddle; k++) {
          if (k && !kHasRounds) twiddle[k] = fetch(kMiddleTwiddles.at[k][own_place]);
          points[k * kLast * Spacing] = k ? v[k] * twiddle[k] : v[k];
        }
      }
    }
    barrier();
  }

  if (!HasSpareThreads || t < kOutputThreads) {
    const Complex* points = shared + (row * kPitch + place * kLast) * Spacing;
    UNROLL for (int k = 0; k < kLast; k++) output[k] = fetch(points[k * Spacing]);
    dft(output);
  }
}

// Not divided by the length: the response carries that factor.
template <int Spacing, bool HasSpareThreads = true>
DEVICE void mixed_inverse_fft(Complex (&input)[kFirst], Complex (&output)[kLast], unsigned t, Complex* shared) {
  swap_parts(input);
  mixed_fft<Spacing, HasSpareThreads>(input, output, t, shared);
  swap_parts(output);
}
