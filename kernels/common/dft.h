// Forward transforms of up to 16 points in one thread's registers, in natural order.
#pragma once
#include "complex.h"

DEVICE void dft(Complex (&)[1]) {}

DEVICE void dft(Complex (&v)[2]) {
  const Complex sum = v[0] + v[1];
  v[1] = v[0] - v[1];
  v[0] = sum;
}

DEVICE void dft(Complex (&v)[3]) {
  const Complex sum = v[1] + v[2];
  const Complex middle = v[0] - sum * 0.5f;
  const Complex side = times_minus_i(v[1] - v[2]) * 0.8660254038f;
  v[0] = v[0] + sum;
  v[1] = middle + side;
  v[2] = middle - side;
}

DEVICE void dft(Complex (&v)[4]) {
  const Complex even_sum = v[0] + v[2], even_difference = v[0] - v[2];
  const Complex odd_sum = v[1] + v[3], odd_difference = times_minus_i(v[1] - v[3]);
  v[0] = even_sum + odd_sum;
  v[1] = even_difference + odd_difference;
  v[2] = even_sum - odd_sum;
  v[3] = even_difference - odd_difference;
}

DEVICE void dft(Complex (&v)[5]) {
  constexpr float cos1 = 0.3090169944f, sin1 = 0.9510565163f;
  constexpr float cos2 = -0.8090169944f, sin2 = 0.5877852523f;
  const Complex sum1 = v[1] + v[4], difference1 = times_minus_i(v[1] - v[4]);
  const Complex sum2 = v[2] + v[3], difference2 = times_minus_i(v[2] - v[3]);
  const Complex middle1 = v[0] + sum1 * cos1 + sum2 * cos2;
  const Complex middle2 = v[0] + sum1 * cos2 + sum2 * cos1;
  const Complex side1 = difference1 * sin1 + difference2 * sin2;
  const Complex side2 = difference1 * sin2 - difference2 * sin1;
  v[0] = v[0] + sum1 + sum2;
  v[1] = middle1 + side1;
  v[2] = middle2 + side2;
  v[3] = middle2 - side2;
  v[4] = middle1 - side1;
}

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
