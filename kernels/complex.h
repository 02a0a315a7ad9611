// Complex numbers, and roots of unity worked out by the compiler in double precision.
#pragma once
#include <platform.h>

struct alignas(8) Complex {
  float re, im;
};

DEVICE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
DEVICE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
DEVICE Complex operator*(Complex a, float b) { return {a.re * b, a.im * b}; }
DEVICE Complex operator*(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
DEVICE Complex conjugate(Complex a) { return {a.re, -a.im}; }
DEVICE Complex times_minus_i(Complex a) { return {a.im, -a.re}; }
DEVICE float power(Complex a) { return a.re * a.re + a.im * a.im; }

// One 8-byte load. clang often splits a plain copy in two.
DEVICE Complex fetch(const Complex& source) {
  const unsigned long long bits = reinterpret_cast<const unsigned long long&>(source);
  Complex value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// Swapping the parts before and after a forward transform gives the inverse one, at no cost.
template <int N>
DEVICE void swap_parts(Complex (&v)[N]) {
  UNROLL for (int i = 0; i < N; i++) v[i] = {v[i].im, v[i].re};
}

// exp(-2 pi i k / n), by its Taylor series.
COMPILE_TIME Complex root_of_unity(int k, int n) {
  k %= n;
  const double angle = -6.283185307179586 * (2 * k > n ? k - n : k) / n;
  double cosine = 0, sine = 0, term = 1;
  for (int order = 0; order < 30; order += 2) {
    cosine += term;
    term *= angle / (order + 1);
    sine += term;
    term *= -angle / (order + 2);
  }
  return {float(cosine), float(sine)};
}

// at[row][column] = exp(-2 pi i row column / N)
template <int N, int Rows, int Columns>
struct Twiddles {
  Complex at[Rows][Columns];
  COMPILE_TIME Twiddles() : at{} {
    for (int row = 0; row < Rows; row++)
      for (int column = 0; column < Columns; column++)
        at[row][column] = root_of_unity(row * column, N);
  }
};
