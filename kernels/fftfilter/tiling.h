// Overlap-save tiles. The impulse response is real, so two tiles, one above the other, ride
// through each transform as its real and imaginary parts.
#pragma once
#include "tables.h"

struct TilePair {
  unsigned component;
  int left, top;  // of the upper tile, margins included

  DEVICE TilePair(const TileParams& p, unsigned index_in_launch) {
    const unsigned index = p.first_pair + index_in_launch;
    const unsigned place = quotient(index, p.input.count), pair_row = quotient(place, p.x.count);
    component = index - place * p.input.count;
    left = (place - pair_row * p.x.count) * p.x.kept - p.x.margin;
    top = pair_row * 2 * p.y.kept - p.y.margin;
  }
};

// Row spectra wait in strips four columns wide, so that the column kernel reads one run of memory.
constexpr unsigned kStrip = 4;

// `x` counts the columns in the slices.
DEVICE Complex* scratch_point(const TileParams& p, unsigned pair_in_launch, unsigned x, unsigned y) {
  const unsigned columns = unsigned(p.x.size) / SLICES * p.slices.count;
  return p.scratch + ((pair_in_launch * columns + x / kStrip * kStrip) * p.y.size + y * kStrip + x % kStrip);
}

DEVICE bool is_kept(const TileAxis& axis, int position) {
  return unsigned(position - axis.margin) < unsigned(axis.kept);
}
