// Middle kernel of cosine.h: transforms a pair of columns, multiplies by the response and inverts
// them, in place. Built once a height. blockIdx.x counts the pairs in the slices,
// and threadIdx.x is the side.
constexpr int kLineThreads = filter_pair_by_real_y;
#include "cosine.h"

// Leaves w[0] to w[N] in `spectrum`. Both columns are real, so they share one transform.
DEVICE void transform_pair(const CosineParams& p, unsigned pair, Complex* spectrum, Complex* shared) {
  const unsigned t = 2 * threadIdx.y + threadIdx.x;
  Complex points[kFirst], result[kLast];
  if (t < kInputThreads) {
    const ColumnPair* rows = scratch_pair(p, pair, second_of_two(p, t));
    UNROLL for (int j = 0; j < kFirst / 2; j++) {
      const ColumnPair both = rows[j * kInputThreads * kPairsInStrip];
      // In pair 0, w[width] is -i w[0], and w[width / 2] is its own opposite.
      const Complex low = cosines(both.side[0], pair ? both.side[1] : times_minus_i(both.side[0]));
      const Complex high = cosines(both.side[1], pair ? both.side[0] : both.side[1]);
      points[j] = {low.re, high.re};
      points[j + kFirst / 2] = {low.im, high.im};
    }
  }
  mixed_fft<1>(points, result, t, shared);
  if (t < kOutputThreads) {
    const HalfSampleShift<kLast> shift(t);
    UNROLL for (int j = 0; j < kLast; j++) spectrum[t + j * kOutputThreads] = result[j] * shift[j];
    if (t == 0) spectrum[kLength] = times_minus_i(result[0]);
  }
}

// An inverse transform of N points gives the even rows. Its second half is the conjugate of the
// odd rows as the conjugate response would filter them, so a real response needs no more.
template <bool IsComplex>
DEVICE void filter_pair(const CosineParams& p, bool is_for_odd_rows, Complex* shared) {
  const unsigned pair = sliced_line(p.slices, p.pairs_in_slice, blockIdx.x);
  transform_pair(p, pair, shared, shared + kLineShared);
  barrier();

  const unsigned side = threadIdx.x, t = threadIdx.y;
  Complex spectrum[kFirst], rows[kLast];
  if (t < kInputThreads) {
    const HalfSampleShift<kFirst> shift(t);
    const unsigned first_entry = (2 * blockIdx.x + side) * 2 * kLength + t;
    // Of frequency k, and of k - N, which lies N entries later.
    const auto filtered = [&](int entry, Complex both_sides) {
      const float cosine = side ? both_sides.im : both_sides.re;
      if (!IsComplex) return Complex{read_once(p.gains + first_entry + entry) * cosine, 0};
      const Complex gain = fetch((reinterpret_cast<const Complex*>(&p.gains[0]) + first_entry)[entry]);
      return (is_for_odd_rows ? conjugate(gain) : gain) * cosine;
    };
    UNROLL for (int j = 0; j < kFirst; j++) {
      const int step = j * kInputThreads;
      const Complex own = fetch(shared[t + step]), opposite = fetch(shared[kLength - step - t]);
      const Complex positive = filtered(step, cosines(own, opposite));
      const Complex negative = filtered(step + kLength, cosines(opposite, own));
      const Complex sum = IsComplex ? positive + times_minus_i(negative) : Complex{positive.re, -negative.re};
      spectrum[j] = sum * conjugate(shift[j]);
    }
  }
  barrier();
  mixed_inverse_fft<2>(spectrum, rows, t, shared + side);

  if (t >= kOutputThreads) return;
  ColumnPair* results = scratch_pair(p, pair, t);
  UNROLL for (int j = 0; j < kLast; j++) {
    if (!IsComplex || is_for_odd_rows == (2 * j >= kLast)) results[j * kOutputThreads * kPairsInStrip].side[side] = rows[j];
  }
}

KERNEL(filter_pair_by_real, 56) {
  SHARED(Complex, shared, 2 * kLineShared);
  filter_pair<false>(p, false, shared);
}

KERNEL(filter_pair_by_complex, 80) {
  SHARED(Complex, shared, 2 * kLineShared);
  // The even rows go first, since the odd ones take the place of the input.
  NO_UNROLL for (int is_for_odd_rows = 0; is_for_odd_rows < 2; is_for_odd_rows++) {
    filter_pair<true>(p, is_for_odd_rows, shared);
    barrier();
  }
}
