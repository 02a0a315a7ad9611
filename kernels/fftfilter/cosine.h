// The exact filter for frames of the usual video sizes, in three kernels.
//
// A mirrored picture repeats after twice its size, and its spectrum is its cosine transform.
// Makhoul's method gets that from an FFT of the line's own length N. It takes the even samples and
// then the odd ones backwards. With w[k] its result times exp(-i pi k / 2N), twice the cosine
// transform at k is w[k] + i w[N - k].
#pragma once
#include "mixed_fft.h"
#include "tables.h"

// The sample that comes at `place` in Makhoul's order.
DEVICE unsigned sample_at(unsigned place, bool is_second_half, unsigned length) {
  return is_second_half ? 2 * (length - place) - 1 : 2 * place;
}

// w[k] + i w[N - k]
DEVICE Complex cosines(Complex own, Complex opposite) { return own - times_minus_i(opposite); }

DEVICE_TABLE Twiddles<4 * kLength, 2, kLineThreads> kHalfSampleShifts{};

// exp(-i pi k / 2N) for each of thread t's points k.
template <int Radix>
struct HalfSampleShift {
  Complex first;

  DEVICE explicit HalfSampleShift(unsigned t) : first(fetch(kHalfSampleShifts.at[1][t])) {}

  DEVICE Complex operator[](int j) const {
    constexpr Twiddles<4 * Radix, 2, Radix> steps{};
    return j ? first * steps.at[1][j] : first;
  }
};

// Columns k and width - k make pair k. The two that are their own opposites, 0 and width / 2,
// make pair 0.
struct alignas(16) ColumnPair {
  Complex side[2];
};

// Pairs lie in strips, with their rows in Makhoul's order. Wider strips would speed up the row
// kernels by less than they slow the column kernel.
constexpr unsigned kPairsInStrip = 4;

// blockIdx.y counts components.
DEVICE ColumnPair* scratch_pair(const CosineParams& p, unsigned pair, unsigned place) {
  const unsigned strip_start = blockIdx.y * SLICES * p.pairs_in_slice + pair / kPairsInStrip * kPairsInStrip;
  return reinterpret_cast<ColumnPair*>(&p.scratch[0]) +
         (strip_start * p.input.height + place * kPairsInStrip + pair % kPairsInStrip);
}

// Two rows whose places are half the height apart go forward as real and imaginary parts. They wait
// at the later place, so that a complex response can write the even rows and still read these.
DEVICE unsigned second_of_two(const CosineParams& p, unsigned first) { return first + unsigned(p.input.height) / 2; }
