// First and last kernel of cosine.h: samples to row spectra, and back. Built once a width.
//
// One thread moves both sides of a pair, so that every sector crosses the cache once and whole.
// It swaps the second side, through shared memory, with the thread that has that frequency.
constexpr int kLineThreads = transform_two_rows_x;
#include "cosine.h"

static_assert(kLength / 2 % kPairsInStrip == 0, "the last strip would overrun the scratch");

// The pair of thread t's point j, for j from Radix / 2 up.
template <int Radix>
DEVICE unsigned pair_in_second_half(unsigned t, int j) {
  return 2 * j == Radix && t == 0 ? 0 : (Radix - j) * (kLength / Radix) - t;
}

// blockIdx.x is a place in the first half of the rows.
KERNEL(transform_two_rows, 64) {
  SHARED(Complex, shared, kLineShared);
  const Component input(p.input, p.first_component + blockIdx.y);
  const unsigned t = threadIdx.x, place = second_of_two(p, blockIdx.x);
  const unsigned upper = sample_at(blockIdx.x, false, p.input.height), lower = sample_at(place, true, p.input.height);

  Complex samples[kFirst], spectrum[kLast];
  if (t < kInputThreads) with_word_type(p.input, [&](auto word) {
    UNROLL for (int j = 0; j < kFirst; j++) {
      const unsigned x = sample_at(t + j * kInputThreads, 2 * j >= kFirst, kLength);
      samples[j] = {float(input.load(word, x, upper)), float(input.load(word, x, lower))};
    }
  });
  mixed_fft<1>(samples, spectrum, t, shared);
  barrier();

  if (t < kOutputThreads) {
    const HalfSampleShift<kLast> shift(t);
    UNROLL for (int j = 0; j < kLast; j++) spectrum[j] = spectrum[j] * shift[j];
    UNROLL for (int j = kLast / 2; j < kLast; j++) shared[pair_in_second_half<kLast>(t, j)] = spectrum[j];
  }
  barrier();
  if (t >= kOutputThreads) return;
  UNROLL for (int j = 0; j < kLast / 2; j++) {
    *scratch_pair(p, t + j * kOutputThreads, place) = {{spectrum[j], fetch(shared[t + j * kOutputThreads])}};
  }
}

// A response that is not even gives each frequency a sine as well as a cosine, so the even samples
// and the odd ones need a transform each. Both results are real, so they share one.
DEVICE Complex both_transforms(Complex own, Complex opposite) {
  return own + opposite - times_minus_i(conjugate(own - opposite));
}

// blockIdx.x is the row's place.
KERNEL(invert_row, 64) {
  SHARED(Complex, shared, kLineShared);
  const unsigned t = threadIdx.x, place = blockIdx.x;
  const bool is_odd_row = 2 * place >= p.output.height;

  Complex spectrum[kFirst], samples[kLast];
  if (t < kInputThreads) {
    UNROLL for (int j = 0; j < kFirst / 2; j++) {
      float parts[4];
      read_once(&scratch_pair(p, t + j * kInputThreads, place)->side[0].re, parts);
      const Complex low = {parts[0], parts[1]}, high = {parts[2], parts[3]};
      const bool is_pair_zero = j == 0 && t == 0;
      spectrum[j] = both_transforms(low, is_pair_zero ? Complex{} : high);
      shared[t + j * kInputThreads] = both_transforms(high, is_pair_zero ? high : low);
    }
  }
  barrier();
  if (t < kInputThreads) {
    const HalfSampleShift<kFirst> shift(t);
    UNROLL for (int j = kFirst / 2; j < kFirst; j++) spectrum[j] = fetch(shared[pair_in_second_half<kFirst>(t, j)]);
    UNROLL for (int j = 0; j < kFirst; j++) spectrum[j] = spectrum[j] * conjugate(shift[j]);
  }
  barrier();
  mixed_inverse_fft<1>(spectrum, samples, t, shared);
  if (t >= kOutputThreads) return;

  const unsigned component = p.first_component + blockIdx.y, y = sample_at(place, is_odd_row, p.output.height);
  const Component output(p.output, component);
  const float bias = level_of(p.bias, component);
  with_word_type(p.output, [&](auto word) {
    UNROLL for (int j = 0; j < kLast; j++) {
      const bool is_odd = 2 * j >= kLast;
      // Odd rows arrive conjugated, which exchanges the two transforms.
      const float value = is_odd == is_odd_row ? samples[j].re : samples[j].im;
      output.store(word, output.address(sample_at(t + j * kOutputThreads, is_odd, kLength), y), value + bias);
    }
  });
}
