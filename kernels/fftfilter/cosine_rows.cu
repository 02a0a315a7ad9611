// First and last kernel of cosine.h: samples to row spectra, and back. Built once a width.
//
// One thread moves both sides of a pair, so that every sector crosses the cache once and whole.
// It swaps the second side, through shared memory, with the thread that has that frequency.
constexpr int kLineThreads = transform_two_rows_x;
#include "cosine.h"

// Calls `visit` with each j for which thread t's pair is in the slices, and that pair's place in the scratch.
template <int Radix, class Visit>
DEVICE void visit_pairs(const CosineParams& p, unsigned t, unsigned place, Visit visit) {
  constexpr unsigned kApart = kLength / Radix;
  ColumnPair* const first = scratch_pair(p, t, place);
  UNROLL for (int j = 0; j < Radix / 2; j++) {
    const unsigned pair = t + j * kApart;
    // The first form is quicker, where it holds.
    ColumnPair* const own = kApart % kPairsInStrip ? scratch_pair(p, pair, place) : stepped(first, p.input.height, j * kApart * sizeof(ColumnPair));
    if (has_slice(p.slices, pair / PAIRS_IN_SLICE)) visit(j, *own);
  }
}

// Calls `visit` with each j and the address of thread t's sample j, in a row that starts at `row`.
template <int Radix, class Visit>
DEVICE void visit_samples(u8* row, unsigned pixel_bytes, unsigned t, Visit visit) {
  constexpr int kApart = kLength / Radix;
  u8 *const even = stepped(row, pixel_bytes, 2 * t), *const odd = stepped(row, pixel_bytes, 2 * (kApart - t) - 1);
  UNROLL for (int j = 0; j < Radix; j++) {
    visit(j, 2 * j < Radix ? stepped(even, pixel_bytes, 2 * kApart * j) : stepped(odd, pixel_bytes, 2 * kApart * (Radix - 1 - j)));
  }
}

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
    visit_samples<kFirst>(input.address(0, upper), input.pixel_bytes, t, [&](int j, u8* at) { samples[j].re = input.load(word, at); });
    visit_samples<kFirst>(input.address(0, lower), input.pixel_bytes, t, [&](int j, u8* at) { samples[j].im = input.load(word, at); });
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
  visit_pairs<kLast>(p, t, place, [&](int j, ColumnPair& pair) { pair = {{spectrum[j], fetch(shared[t + j * kOutputThreads])}}; });
}

// A response that is not even gives each frequency a sine as well as a cosine, so the even samples
// and the odd ones need a transform each. Both results are real, so they share one.
DEVICE Complex both_transforms(Complex own, Complex opposite) {
  return own + opposite - times_minus_i(conjugate(own - opposite));
}

// blockIdx.x is the row's place.
KERNEL(invert_row, 64) {
  SHARED(Complex, shared, kLineShared);
  const unsigned t = threadIdx.x, place = blockIdx.x, component = p.first_component + blockIdx.y;
  const bool is_odd_row = 2 * place >= p.output.height;

  Complex spectrum[kFirst], samples[kLast];
  if (t < kInputThreads) {
    float parts[kFirst / 2][4] = {};
    visit_pairs<kFirst>(p, t, place, [&](int j, const ColumnPair& pair) { read_once(&pair.side[0].re, parts[j]); });
    UNROLL for (int j = 0; j < kFirst / 2; j++) {
      const Complex low = {parts[j][0], parts[j][1]}, high = {parts[j][2], parts[j][3]};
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
    // Zero frequency adds to every sample.
    const float bias = t == 0 ? level_of(p.bias, component) : 0;
    spectrum[0] = spectrum[0] + Complex{bias, bias};
  }
  barrier();
  mixed_inverse_fft<1>(spectrum, samples, t, shared);
  if (t >= kOutputThreads) return;

  const unsigned y = sample_at(place, is_odd_row, p.output.height);
  const Component input(p.input, component), output(p.output, component);
  float levels[kLast];
  // Odd rows arrive conjugated, which exchanges the two transforms.
  UNROLL for (int j = 0; j < kLast; j++) levels[j] = (2 * j >= kLast) == is_odd_row ? samples[j].re : samples[j].im;
  with_word_type(p.output, [&](auto word) {
    if (p.slices.own != 0) {
      visit_samples<kLast>(input.address(0, y), input.pixel_bytes, t, [&](int j, u8* at) { levels[j] += p.slices.own * input.load(word, at); });
    }
    visit_samples<kLast>(output.address(0, y), output.pixel_bytes, t, [&](int j, u8* at) { output.store(word, at, levels[j]); });
  });
}
