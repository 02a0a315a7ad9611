// Overlap-save tiles. The impulse response is real, so two tiles, one above the other, ride
// through each transform as its real and imaginary parts.
#pragma once
#include "tables.h"

struct TilePair {
  unsigned component;
  int left, top;  // of the upper tile, margins included

  DEVICE TilePair(const TileParams& p, unsigned index_in_launch) {
    const unsigned index = p.first_pair + index_in_launch, place = index / p.input.count;
    component = index % p.input.count;
    left = place % p.x.count * p.x.kept - p.x.margin;
    top = place / p.x.count * 2 * p.y.kept - p.y.margin;
  }
};

// Row spectra wait in strips four columns wide, so that the column kernel reads one run of memory.
constexpr unsigned kStrip = 4;

DEVICE Complex* scratch_point(const TileParams& p, unsigned pair_in_launch, unsigned x, unsigned y) {
  return p.scratch + ((pair_in_launch * p.x.size + x / kStrip * kStrip) * p.y.size + y * kStrip + x % kStrip);
}

DEVICE bool is_kept(const TileAxis& axis, int position) {
  return unsigned(position - axis.margin) < unsigned(axis.kept);
}
