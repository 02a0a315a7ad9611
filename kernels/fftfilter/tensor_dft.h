// Transforms of 16 and 8 points that a warp does in its registers, as the matrix products of tensor.h.
#pragma once
#include "cell.h"

// A lane's part of some tables, which the compiler works out.
template <int Count>
struct Fragments {
  Cell at[Count];
};

template <int Count>
struct WarpTable {
  Cell at[Count][32];

  DEVICE Fragments<Count> own() const {
    Fragments<Count> fragments;
    UNROLL for (int i = 0; i < Count; i++) fragments.at[i] = fetch_cell(at[i], own_thread() % 32);
    return fragments;
  }
};

// For a number under 1 that is zero, as far as a series finds that, or else normal in fp16.
COMPILE_TIME unsigned half_bits(double value) {
  double size = value < 0 ? -value : value;
  if (size < 1e-9) return 0;
  int exponent = 15;
  for (; size < 1; size *= 2) exponent--;
  return (value < 0 ? 0x8000 : 0) + (exponent << 10) + int((size - 1) * 1024 + 0.5);
}

// What a point's two parts are multiplied by, for one part of its product with `factor`.
COMPILE_TIME unsigned factor_bits(Complex factor, double scale, bool is_imaginary) {
  const double re = factor.re * scale, im = factor.im * scale;
  return is_imaginary ? half_bits(im) | half_bits(re) << 16 : half_bits(re) | half_bits(-im) << 16;
}

// The points that a member gives to a transform of 16, as `first[member] + (0, 1, second, second + 1)`.
enum Order { kInFours, kInTwos };
COMPILE_TIME int point_of(Order order, int member, int i) { return order == kInFours ? 4 * member + i : 2 * member + i % 2 + i / 2 * 8; }

// Matrix A of dft16, whose rows are the real parts of 8 results and then their imaginary parts: for the even points,
// for the odd ones, and for those negated. `factor(point, result)` times `scale` is the transform.
template <class Factor>
COMPILE_TIME WarpTable<3> dft16_matrices(Order order, double scale, Factor factor) {
  WarpTable<3> table = {};
  for (int m = 0; m < 3; m++)
    for (int lane = 0; lane < 32; lane++)
      for (int w = 0; w < 4; w++) {
        const int point = point_of(order, lane % 4, w / 2 * 2 + (m > 0));
        table.at[m][lane].word[w] = factor_bits(factor(point, lane / 4), m == 2 ? -scale : scale, w % 2);
      }
  return table;
}

// Each quad gives the points of one transform, as matrix B. A lane gets result `quad + 8 half` of transform
// `2 member + next` in results[half][next], plus `start` in both parts. The second 8 results differ from the first
// only in the sign of the odd points, which saves one product in four.
DEVICE void dft16(const Fragments<3>& matrices, const u32 (&points)[4], Complex (&results)[2][2], float start = 0) {
  const auto add_product = [&](float (&sums)[4], int m) {
    const u32(&a)[4] = matrices.at[m].word;
    multiply_matrices(sums, a[0], a[1], a[2], a[3], points[m > 0], points[2 + (m > 0)]);
  };
  float even[4] = {start, start, start, start};
  add_product(even, 0);
  UNROLL for (int half = 0; half < 2; half++) {
    float sums[4] = {even[0], even[1], even[2], even[3]};
    add_product(sums, 1 + half);
    UNROLL for (int next = 0; next < 2; next++) results[half][next] = {sums[next], sums[2 + next]};
  }
}

// Matrix B of dft8_in_place, once for each `next`, and then matrix A of inverse_dft8.
COMPILE_TIME WarpTable<2> dft8_matrices(double scale) {
  WarpTable<2> table = {};
  for (int lane = 0; lane < 32; lane++)
    for (int w = 0; w < 4; w++) {
      const int quad = lane / 4, first = lane % 4 * 2;
      table.at[0][lane].word[w] = factor_bits(root_of_unity((first + w % 2) * (quad / 2 * 2 + w / 2), 8), scale, quad % 2);
      table.at[1][lane].word[w] = factor_bits(root_of_unity(-(first + w / 2) * quad, 8), scale, w % 2);
    }
  return table;
}

// Point `2 member + next` of transform `quad + 8 half` is at [half][next], and so is that result. They are matrix A.
DEVICE void dft8_in_place(const Fragments<2>& matrices, const u32 (&points)[2][2], Complex (&results)[2][2]) {
  UNROLL for (int next = 0; next < 2; next++) {
    float sums[4] = {};
    const u32* b = matrices.at[0].word + 2 * next;
    multiply_matrices(sums, points[0][0], points[1][0], points[0][1], points[1][1], b[0], b[1]);
    UNROLL for (int half = 0; half < 2; half++) results[half][next] = {sums[2 * half], sums[2 * half + 1]};
  }
}

// Each quad gives points `2 member + next` of one transform. A lane gets result `quad` of transform `2 member + next`.
DEVICE void inverse_dft8(const Fragments<2>& matrices, const u32 (&points)[2], Complex (&results)[2]) {
  float sums[4] = {};
  const u32(&a)[4] = matrices.at[1].word;
  multiply_matrices(sums, a[0], a[1], a[2], a[3], points[0], points[1]);
  UNROLL for (int next = 0; next < 2; next++) results[next] = {sums[next], sums[2 + next]};
}

// A lane's `Count` twiddles, which are `factor(quad, member, i)` times `scale`.
template <int Count>
struct WarpTwiddles {
  struct alignas(16) Two {
    Complex at[2];
  } twos[Count / 2][32];

  template <class Factor>
  COMPILE_TIME WarpTwiddles(double scale, Factor factor) : twos{} {
    for (int lane = 0; lane < 32; lane++)
      for (int i = 0; i < Count; i++) {
        const Complex root = factor(lane / 4, lane % 4, i);
        twos[i / 2][lane].at[i % 2] = {float(root.re * scale), float(root.im * scale)};
      }
  }

  DEVICE void load(Complex (&own)[Count]) const {
    UNROLL for (int i = 0; i < Count; i += 2) {
      float parts[4];
      load_floats(&twos[i / 2][own_thread() % 32].at[0].re, parts);
      own[i] = {parts[0], parts[1]}, own[i + 1] = {parts[2], parts[3]};
    }
  }
};
