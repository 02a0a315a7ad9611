// A cell is 16 bytes: the complex points that several lines have at one position. Lines go through an FFT
// together so that they share its addresses and twiddles.
#pragma once
#include "complex.h"
#include "samples.h"

#if ON_TENSOR_CORES
#include "halves.h"
#endif

struct alignas(16) Cell {
  u32 word[4];

#if ON_TENSOR_CORES
  DEVICE Complex operator[](int line) const { return unpack(word[line]); }
  DEVICE void set(int line, Complex point) { word[line] = pack(point); }
  DEVICE void set_levels(int line, unsigned re, unsigned im) { word[line] = from_middle(re + (im << 16) + kWholeNumberBits); }
#else
  DEVICE Complex operator[](int line) const { return {as_float(word[2 * line]), as_float(word[2 * line + 1])}; }
  DEVICE void set(int line, Complex point) { word[2 * line] = as_bits(point.re), word[2 * line + 1] = as_bits(point.im); }
  DEVICE void set_levels(int line, unsigned re, unsigned im) { set(line, {float(re), float(im)}); }
#endif
};

constexpr int kLines = ON_TENSOR_CORES ? 4 : 2, kPointWords = 4 / kLines;
#if !ON_TENSOR_CORES
constexpr int kMiddleLevel = 0;
#endif

DEVICE Cell load_cell(const Cell* source) {
  Cell cell;
  load_words(source->word, cell.word);
  return cell;
}

DEVICE void store_cell(Cell* target, const Cell& cell) { store_words(target->word, cell.word); }

// From a table that no kernel of this launch writes.
DEVICE Cell fetch_cell(const void* table, unsigned index) {
  Cell cell;
  fetch_words(static_cast<const Cell*>(table)[index].word, cell.word);
  return cell;
}

DEVICE Cell stream_cell(const Cell* source) {
  Cell cell;
  stream_words(source->word, cell.word);
  return cell;
}

// Told that it never changes, the optimiser would hold what every step makes of it in registers throughout.
DEVICE unsigned own_thread() { return opaque(threadIdx.x); }
