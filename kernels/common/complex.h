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

// One 8-byte load. clang would split a plain copy in two.
DEVICE Complex fetch(const Complex& source) {
  Complex value;
  split(reinterpret_cast<const unsigned long long&>(source), value.re, value.im);
  return value;
}

DEVICE float as_float(unsigned bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

DEVICE unsigned as_bits(float value) {
  unsigned bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

// One 8-byte store.
DEVICE void put(Complex& target, Complex value) { store_words(reinterpret_cast<unsigned*>(&target), {as_bits(value.re), as_bits(value.im)}); }

// Swapping the parts before and after a forward transform gives the inverse one, at no cost.
template <int N>
DEVICE void swap_parts(Complex (&v)[N]) {
  UNROLL for (int i = 0; i < N; i++) v[i] = {v[i].im, v[i].re};
}

// exp(-2 pi i k / n), by its Taylor series.
COMPILE_TIME Complex root_of_unity(int k, int n) {
  k = (k % n + n) % n;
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

// Powers 1, 2, 4 and 8 of exp(-2 pi i t / N), for each thread t.
template <int N, int Threads>
struct PowersOfTwo {
  Complex at[4][Threads];
  COMPILE_TIME PowersOfTwo() : at{} {
    for (int bit = 0; bit < 4; bit++)
      for (int t = 0; t < Threads; t++) at[bit][t] = root_of_unity(t << bit, N);
  }

  // Every power from 1 up. Products are cheaper than more loads.
  template <int Count>
  DEVICE void expand(unsigned t, Complex (&powers)[Count]) const {
    UNROLL for (int bit = 0; 1 << bit < Count; bit++) {
      const int top = 1 << bit;
      powers[top] = fetch(at[bit][t]);
      UNROLL for (int k = 1; k < top && top + k < Count; k++) powers[top + k] = powers[top] * powers[k];
    }
  }
};
