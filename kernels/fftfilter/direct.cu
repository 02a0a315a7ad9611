// Convolves with a short Gaussian, down and then across, without any transform. Built once a radius.
// src/elements/fftfilter/plan/direct.rs makes the taps.
//
// A thread takes a column for the loads and the first sums, so that neighbours read neighbouring samples.
// Through shared memory it then takes a piece of a row for the second sums, and a column again to store.
#include "tables.h"

constexpr int kRadius = LENGTH, kColumns = convolve_directly_x, kRows = DIRECT_ROWS;
constexpr int kKept = kColumns - 2 * ((kRadius + 7) / 8 * 8), kPiece = kKept / (kColumns / kRows);
// With this pitch, a warp moves pairs of floats in 32 rows without a bank conflict.
constexpr int kPitch = kColumns + 2;
static_assert(kRadius < DIRECT_TAPS && kPiece % 2 == 0 && kPiece * kColumns == kKept * kRows, "the pieces do not fit");

// Calls `store` with each index below kEnd and the convolution there. Index 0 lies at samples[kRadius].
// A loop of this size would not be unrolled.
template <int kEnd, class Store>
DEVICE void convolve(const float (&taps)[kRadius + 1], const float* samples, float bias, Store store) {
  if (kEnd > 1) convolve<(kEnd > 1 ? kEnd - 1 : 1)>(taps, samples, bias, store);
  float sum = bias;
  UNROLL for (int offset = -kRadius; offset <= kRadius; offset++) {
    sum += taps[offset < 0 ? -offset : offset] * samples[kEnd - 1 + kRadius + offset];
  }
  store(kEnd - 1, sum);
}

// blockIdx.x counts through components, then across. blockIdx.y counts down each part in turn.
KERNEL(convolve_directly, kRadius > 8 ? 80 : 64) {
  SHARED(Complex, pairs, kRows * kPitch / 2);
  float* const column = &pairs->re + threadIdx.x;
  unsigned index = 0;
  UNROLL for (int i = 1; i < MOST_PASSES; i++) index += blockIdx.y >= p.parts[i].first_block;
  const DirectPart& part = p.parts[index];
  // threadIdx.y is 0. Without it the strides would sit in registers that a warp shares, and need a move for each row.
  const unsigned across = quotient(blockIdx.x, part.input.count), component = threadIdx.y + blockIdx.x - across * part.input.count;
  const int x = across * kKept + threadIdx.x, top = part.first_row + (blockIdx.y - part.first_block) * kRows;
  if (across * kKept >= part.input.width) return;
  const Component input(part.input, component), output(part.output, component);

  constexpr int kRead = kRows + 2 * kRadius;
  unsigned levels[kRead];
  with_word_type(part.input, [&](auto word) {
    const unsigned source = mirror(x - kRadius, part.input.width);
    if (top >= kRadius && top + kRows + kRadius <= part.input.height) {
      u8* const first = input.address(source, top - kRadius);
      UNROLL for (int j = 0; j < kRead; j++) levels[j] = input.load(word, stepped(first, input.stride, j));
    } else {
      MirroredWalk y(top - kRadius, 1, part.input.height);
      UNROLL for (int j = 0; j < kRead; j++) levels[j] = input.load(word, source, y.next());
    }
  });
  float samples[kRead], taps[kRadius + 1];
  UNROLL for (int j = 0; j < kRead; j++) samples[j] = levels[j];
  UNROLL for (int i = 0; i <= kRadius; i++) taps[i] = part.taps.down[i];
  convolve<kRows>(taps, samples, 0, [&](int j, float sum) { column[j * kPitch] = sum; });
  barrier();

  Complex* const piece = pairs + threadIdx.x % kRows * (kPitch / 2) + threadIdx.x / kRows * (kPiece / 2);
  UNROLL for (int i = 0; i < kPiece / 2 + kRadius; i++) {
    const Complex pair = fetch(piece[i]);
    samples[2 * i] = pair.re, samples[2 * i + 1] = pair.im;
  }
  barrier();
  UNROLL for (int i = 0; i <= kRadius; i++) taps[i] = part.taps.across[i];
  float even = 0;
  convolve<kPiece>(taps, samples, level_of(part.bias, component), [&](int i, float sum) {
    if (i % 2) piece[i / 2] = {even, sum};
    even = sum;
  });
  barrier();

  if (threadIdx.x >= kKept || x >= part.output.width) return;
  const int rows = part.output.height - top;
  const float own = part.taps.own;
  u8 *const source = input.address(x, top), *const target = output.address(x, top);
  with_word_type(part.output, [&](auto word) {
    if (rows < kRows) {
      NO_UNROLL for (int j = 0; j < rows; j++) {
        const float level = column[j * kPitch] + own * input.load(word, stepped(source, input.stride, j));
        output.store(word, stepped(target, output.stride, j), level);
      }
      return;
    }
    UNROLL for (int j = 0; j < kRows; j++) samples[j] = column[j * kPitch];
    if (own != 0) {
      UNROLL for (int j = 0; j < kRows; j++) samples[j] += own * input.load(word, stepped(source, input.stride, j));
    }
    UNROLL for (int j = 0; j < kRows; j++) output.store(word, stepped(target, output.stride, j), samples[j]);
  });
}
