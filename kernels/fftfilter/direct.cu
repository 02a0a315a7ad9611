// Convolves with a short Gaussian, down and then across, without any transform. Built once a radius.
// src/elements/fftfilter/filter/plan/direct.rs makes the taps.
//
// A block moves down its columns 16 rows at a time, and loads the next rows while it works on these.
// A thread takes a column for the loads and the first sums, so that neighbours read neighbouring samples.
// Through shared memory it then takes a piece of a row for the second sums. A piece of adjoining bytes is
// stored at once. Any other goes back through shared memory, to be stored by columns.
#include "tables.h"

constexpr int kRadius = LENGTH, kColumns = convolve_directly_x, kRows = 16, kPiece = VECTOR_BYTES;
// With this pitch, eight threads move four floats each in eight rows without a bank conflict.
constexpr int kPitch = kColumns + 4;
static_assert(kRadius < DIRECT_TAPS && kPiece * kRows == kColumns && DIRECT_ROWS % kRows == 0, "the pieces do not fit");

using Floats = Vector<float>;

// Calls `store` with each index below kEnd and the convolution there. Index 0 lies at samples[kRadius].
// A loop of this size would not be unrolled.
template <int kEnd, class Store>
DEVICE void convolve(const float* taps, const float* samples, float bias, Store store) {
  if (kEnd > 1) convolve<(kEnd > 1 ? kEnd - 1 : 1)>(taps, samples, bias, store);
  float sum = bias;
  UNROLL for (int offset = -kRadius; offset <= kRadius; offset++) {
    sum += taps[offset < 0 ? -offset : offset] * samples[kEnd - 1 + kRadius + offset];
  }
  store(kEnd - 1, sum);
}

// The stored words of a mirrored column, from row `top` down. Nothing here waits for them to arrive.
template <class Word, int kCount>
DEVICE void load_column(u8* column, unsigned stride, int top, int height, unsigned (&words)[kCount]) {
  // The optimiser would keep the words narrow, and widen them again with an instruction each.
  const auto load = [&](u8* first, unsigned row) { return opaque(*reinterpret_cast<const Word*>(stepped(first, stride, row))); };
  if (top >= 0 && top + kCount <= height) {
    u8* const first = stepped(column, stride, top);
    UNROLL for (int j = 0; j < kCount; j++) words[j] = load(first, j);
  } else {
    MirroredWalk y(top, 1, height);
    UNROLL for (int j = 0; j < kCount; j++) words[j] = load(column, y.next());
  }
}

DEVICE void convolve_piece(const DirectPart& part, const float* piece, float bias, float (&sums)[kPiece]) {
  constexpr int kRead = (kPiece + 2 * kRadius + 3) / 4 * 4;
  float samples[kRead];
  UNROLL for (int i = 0; i < kRead; i += 4) {
    const Floats four = Floats::load(reinterpret_cast<const u8*>(piece + i));
    UNROLL for (int k = 0; k < 4; k++) samples[i + k] = four.sample[k];
  }
  convolve<kPiece>(part.taps.across, samples, bias, [&](int i, float sum) { sums[i] = sum; });
}

DEVICE void store_bytes(u8* target, const float (&levels)[kPiece]) {
  Vector<unsigned> words;
  UNROLL for (int i = 0; i < 4; i++) {
    const auto two = [&](int k) { return permute(nearest_byte(levels[k]), nearest_byte(levels[k + 1]), 0x40); };
    words.sample[i] = permute(two(4 * i), two(4 * i + 2), 0x5410);
  }
  words.store(target);
}

// Adds the input's own share to the first `rows` sums of a column in shared memory, and stores them.
template <class Word>
DEVICE void store_column(const DirectPart& part, unsigned component, int x, int top, int rows, const float* sums) {
  const Component input(part.input, component), output(part.output, component);
  u8 *const source = input.address(x, top), *const target = output.address(x, top);
  const auto own = [&](int j) { return part.taps.own * input.load(Word(), stepped(source, input.stride, j)); };
  const auto store = [&](int j, float level) { output.store(Word(), stepped(target, output.stride, j), level); };
  if (rows < kRows) {
    NO_UNROLL for (int j = 0; j < rows; j++) store(j, sums[j * kPitch] + own(j));
    return;
  }
  if (part.taps.own == 0) {
    UNROLL for (int j = 0; j < kRows; j++) store(j, sums[j * kPitch]);
    return;
  }
  float levels[kRows];
  UNROLL for (int j = 0; j < kRows; j++) levels[j] = sums[j * kPitch] + own(j);
  UNROLL for (int j = 0; j < kRows; j++) store(j, levels[j]);
}

template <class Word, bool kStoresPieces>
DEVICE void convolve_block(const DirectPart& part, unsigned component, int left, int top, float* shared) {
  const Component input(part.input, component);
  const int width = part.input.width, height = part.input.height;
  const int end = umin(top + DIRECT_ROWS, height), kept = umin(DIRECT_COLUMNS, width - left);
  const float bias = level_of(part.bias, component);
  const auto level = [&](unsigned word) { return float(sizeof(Word) == 1 ? word : word >> input.shift); };

  u8* const column = input.address(mirror(left + threadIdx.x - kRadius, width), 0);
  unsigned above[2 * kRadius], next[kRows];
  load_column<Word>(column, input.stride, top - kRadius, height, above);
  load_column<Word>(column, input.stride, top + kRadius, height, next);
  float samples[2 * kRadius + kRows];
  UNROLL for (int j = 0; j < 2 * kRadius; j++) samples[j] = level(above[j]);

  NO_UNROLL for (;; top += kRows) {
    const int t = opaque(threadIdx.x), piece_x = t / unsigned(kRows) * kPiece, piece_y = t % unsigned(kRows);
    float* const piece = shared + piece_y * kPitch + piece_x;
    UNROLL for (int j = 0; j < kRows; j++) samples[2 * kRadius + j] = level(next[j]);
    convolve<kRows>(part.taps.down, samples, 0, [&](int j, float sum) { shared[j * kPitch + t] = sum; });
    UNROLL for (int j = 0; j < 2 * kRadius; j++) samples[j] = samples[kRows + j];
    const bool is_last = top + kRows >= end;
    const auto load_next = [&] { load_column<Word>(column, input.stride, top + kRows + kRadius, height, next); };
    // The other way to store has no registers to spare until later.
    if (kStoresPieces && !is_last) load_next();
    barrier();

    if (piece_x < kept && top + piece_y < end) {
      float sums[kPiece];
      convolve_piece(part, piece, bias, sums);
      if (kStoresPieces) {
        store_bytes(Component(part.output, opaque(component)).address(left + piece_x, top + piece_y), sums);
      } else {
        UNROLL for (int i = 0; i < kPiece; i += 4) {
          Floats{{sums[i], sums[i + 1], sums[i + 2], sums[i + 3]}}.store(reinterpret_cast<u8*>(piece + kRows * kPitch + i));
        }
      }
    }
    barrier();
    if (!kStoresPieces && t < kept) store_column<Word>(part, opaque(component), left + t, top, end - top, shared + kRows * kPitch + t);
    if (is_last) return;
    if (!kStoresPieces) load_next();
  }
}

// blockIdx.x counts through components, then across. blockIdx.y counts down each part in turn.
KERNEL(convolve_directly, kRadius > 12 ? 128 : kRadius > 8 ? 80 : 64) {
  SHARED(Floats::Words, shared, 2 * kRows * kPitch / 4);
  unsigned index = 0;
  UNROLL for (int i = 1; i < MOST_PASSES; i++) index += blockIdx.y >= p.parts[i].first_block;
  const DirectPart& part = p.parts[index];
  // threadIdx.y is 0. Without it the strides would sit in registers that a warp shares, and need a move for each row.
  const unsigned across = quotient(blockIdx.x, part.input.count), component = threadIdx.y + blockIdx.x - across * part.input.count;
  const int left = across * DIRECT_COLUMNS, top = part.first_row + (blockIdx.y - part.first_block) * DIRECT_ROWS;
  if (left >= part.input.width) return;
  float* const sums = reinterpret_cast<float*>(shared);
  const Component output(part.output, component);
  if (output.pixel_bytes == 1 && part.taps.own == 0 && (u64(output.first) | output.stride | part.output.width) % kPiece == 0) {
    return convolve_block<u8, true>(part, component, left, top, sums);
  }
  with_word_type(part.input, [&](auto word) { convolve_block<decltype(word), false>(part, component, left, top, sums); });
}
