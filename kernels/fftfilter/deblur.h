// What the kernels of mode=deblur share. src/elements/fftfilter/filter/plan/deblur.rs explains the method, and
// src/elements/fftfilter/filter/cpu/deblur/ does the same on the CPU.
#pragma once
#include "tables.h"

constexpr float kNoFloor = -1e30f;

DEVICE unsigned plane_index(const DeblurParams& p, unsigned component, unsigned x, unsigned y) {
  return (component * p.height + y) * p.width + x;
}

DEVICE int cell_of(int sample, float scale) { return int((sample + 0.5f) * scale); }

DEVICE void load_levels(const DeblurParams& p, unsigned index, float (&levels)[QUAD]) {
  u32 words[2];
  fetch_words(reinterpret_cast<const u32*>(p.levels + index), words);
  UNROLL for (int i = 0; i < QUAD; i++) levels[i] = u16(words[i / 2] >> i % 2 * 16);
}

// Between the kernels, a component's row spectra lie in two halves. One has the frequencies from 0 up to Nyquist's, and
// the other their negatives, so both have those two. A half is cut into strips, for the column kernel to read in one run.
constexpr unsigned kStrip = 4;

DEVICE unsigned spectrum_index(unsigned width, unsigned height, unsigned component, unsigned half, unsigned x, unsigned y) {
  return ((2 * component + half) * (width / 2 + kStrip) + x / kStrip * kStrip) * height + y * kStrip + x % kStrip;
}
