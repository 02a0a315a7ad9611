// Reads the responses, spectra and levels that the filter's kernels are given.
#pragma once
#include "complex.h"
#include "samples.h"

#include <fftfilter_interface.h>

DEVICE float level_of(const Level& level, unsigned component) {
  return level.sum_weight == 0 ? level.constant : level.constant + level.sum_weight * float(level.sums[component]);
}

DEVICE bool has_slice(const Slices& slices, unsigned slice) { return slices.mask >> slice & 1; }

// The line of a spectrum that comes at `index` among those in the slices, each of `width` lines.
DEVICE unsigned sliced_line(const Slices& slices, unsigned width, unsigned index) {
  const unsigned place = quotient(index, width);
  return index + (unsigned(slices.list >> 4 * place) % SLICES - place) * width;
}

DEVICE Complex fetch_point(const Complex* source) {
  u32 words[2];
  fetch_words(reinterpret_cast<const u32*>(source), words);
  return {as_float(words[0]), as_float(words[1])};
}

DEVICE Complex entry_at(const Table& table, unsigned x, unsigned y) {
  // Without a branch, so that several entries can be on their way at once.
  const float* const entry = table.values + ((x * table.height + y) << table.is_complex);
  return {entry[0], entry[table.is_complex] * table.is_complex};
}

// Multiplies v[j] by gain first + j * step.
DEVICE void multiply_by_gains(const TileParams& p, Complex (&v)[16], unsigned first, unsigned step) {
  if (p.is_complex) {
    const Complex* gains = reinterpret_cast<const Complex*>(&p.gains[0]) + first;
    UNROLL for (int j = 0; j < 16; j++) v[j] = v[j] * fetch(gains[j * step]);
  } else {
    const u32* gains = p.gains + first;
    UNROLL for (int j = 0; j < 16; j++) v[j] = v[j] * as_float(gains[j * step]);
  }
}
