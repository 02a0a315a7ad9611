// Forward transforms of up to 17 points in one thread's registers, in natural order.
#pragma once
#include "complex.h"

DEVICE void dft(Complex (&)[1]) {}

DEVICE void dft(Complex (&v)[2]) {
  const Complex sum = v[0] + v[1];
  v[1] = v[0] - v[1];
  v[0] = sum;
}

DEVICE void dft(Complex (&v)[4]) {
  const Complex even_sum = v[0] + v[2], even_difference = v[0] - v[2];
  const Complex odd_sum = v[1] + v[3], odd_difference = times_minus_i(v[1] - v[3]);
  v[0] = even_sum + odd_sum;
  v[1] = even_difference + odd_difference;
  v[2] = even_sum - odd_sum;
  v[3] = even_difference - odd_difference;
}

// Points n and N - n meet the same cosines and opposite sines, and so do the results.
template <int N>
DEVICE void odd_dft(Complex (&v)[N]) {
  constexpr Twiddles<N, 2, N> roots{};
  Complex sums[N / 2 + 1], differences[N / 2 + 1];
  const Complex first = v[0];
  UNROLL for (int n = 1; n <= N / 2; n++) {
    sums[n] = v[n] + v[N - n], differences[n] = times_minus_i(v[N - n] - v[n]);
    v[0] = v[0] + sums[n];
  }
  UNROLL for (int k = 1; k <= N / 2; k++) {
    Complex middle = first + sums[1] * roots.at[1][k].re, side = differences[1] * roots.at[1][k].im;
    UNROLL for (int n = 2; n <= N / 2; n++) {
      middle = middle + sums[n] * roots.at[1][n * k % N].re;
      side = side + differences[n] * roots.at[1][n * k % N].im;
    }
    v[k] = middle + side, v[N - k] = middle - side;
  }
}

#define PRIME_DFT(N) DEVICE void dft(Complex (&v)[N]) { odd_dft(v); }
PRIME_DFT(3) PRIME_DFT(5) PRIME_DFT(7) PRIME_DFT(11) PRIME_DFT(13) PRIME_DFT(17)

// Composite lengths, by Cooley and Tukey. The loops unroll, so each twiddle is a literal.
template <int N>
DEVICE void dft(Complex (&v)[N]) {
  constexpr int A = N % 4 == 0 ? 4 : N % 3 == 0 ? 3 : 2, B = N / A;
  static_assert(A * B == N, "no butterfly for this length");
  constexpr Twiddles<N, A, B> twiddles{};

  Complex rows[A][B];
  UNROLL for (int b = 0; b < B; b++) {
    Complex column[A];
    UNROLL for (int a = 0; a < A; a++) column[a] = v[a * B + b];
    dft(column);
    UNROLL for (int a = 0; a < A; a++) {
      rows[a][b] = a * b == 0       ? column[a]
                   : 4 * a * b == N ? times_minus_i(column[a])
                                    : column[a] * twiddles.at[a][b];
    }
  }
  UNROLL for (int a = 0; a < A; a++) {
    dft(rows[a]);
    UNROLL for (int b = 0; b < B; b++) v[a + A * b] = rows[a][b];
  }
}
