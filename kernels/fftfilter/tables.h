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

DEVICE const Complex* complex_values(const Table& table) { return reinterpret_cast<const Complex*>(&table.values[0]); }

DEVICE Complex entry_at(const Table& table, unsigned x, unsigned y) {
  // Without a branch, so that several entries can be on their way at once.
  const float* const entry = table.values + ((x * table.height + y) << table.is_complex);
  return {entry[0], entry[table.is_complex] * table.is_complex};
}

// Multiplies v[j] by the entry j * step after (x, y).
DEVICE void apply(const Table& table, Complex (&v)[16], unsigned x, unsigned y, unsigned step) {
  const unsigned index = x * table.height + y;
  if (table.is_complex) {
    const Complex* entries = complex_values(table) + index;
    UNROLL for (int j = 0; j < 16; j++) v[j] = v[j] * fetch(entries[j * step]);
  } else {
    const float* entries = table.values + index;
    UNROLL for (int j = 0; j < 16; j++) v[j] = v[j] * entries[j * step];
  }
}
