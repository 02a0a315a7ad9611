// Overlap-save tiles.
#pragma once
#include "tables.h"

// `Together` tiles, one above the other. The impulse response is real, so two can ride through a
// transform as its real and imaginary parts.
template <int Together>
struct Tiles {
  unsigned component;
  int left, top;  // of the upper tile, margins included

  DEVICE Tiles(const TileParams& p, unsigned index_in_launch) {
    const unsigned index = p.first + index_in_launch;
    const unsigned place = quotient(index, p.input.count), row = quotient(place, p.x.count);
    component = index - place * p.input.count;
    left = (place - row * p.x.count) * p.x.kept - p.x.margin;
    top = row * Together * p.y.kept - p.y.margin;
  }
};
using TilePair = Tiles<2>;

DEVICE bool is_kept(const TileAxis& axis, int position) {
  return unsigned(position - axis.margin) < unsigned(axis.kept);
}

// Row spectra wait in strips four columns wide, so that the column kernel reads one run of memory.
constexpr unsigned kStrip = 4;

// `x` counts the columns in the slices.
DEVICE Complex* scratch_point(const TileParams& p, unsigned pair_in_launch, unsigned x, unsigned y) {
  const unsigned columns = unsigned(p.x.size) / SLICES * p.slices.count;
  return p.scratch + ((pair_in_launch * columns + x / kStrip * kStrip) * p.y.size + y * kStrip + x % kStrip);
}
