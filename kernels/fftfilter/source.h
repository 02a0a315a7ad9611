// A component as a filter sees it: with its border, if it has one, and mirrored beyond that.
#pragma once
#include "tables.h"

// A border's memory starts with the rows above and below the picture, which are laid out and aligned as the
// picture's are. Then come the left and right sides of every row, packed.
struct Source : Component {
  int width, height, border_x, border_y;
  unsigned band_stride, sample_bytes;
  u8* bands;

  DEVICE Source(const Components& all, const Border& border, unsigned component)
      : Component(all, component), width(all.width), height(all.height), border_x(border.x), border_y(border.y),
        band_stride(border.band_stride), sample_bytes(all.sample_bytes),
        bands(border.samples + (component * border.component_bytes + u32(u64(first)) % 4)) {}

  // Where a position's sample is: in the picture or in its border.
  DEVICE int column(int x) const { return int(mirror(x + border_x, width + 2 * border_x)) - border_x; }
  DEVICE int row(int y) const { return int(mirror(y + border_y, height + 2 * border_y)) - border_y; }

  struct alignas(16) Row {
    u8 *inside, *beside;
  };

  DEVICE Row start_of(int row) const {
    u8* const band = bands + (row + border_y - (row < 0 ? 0 : height)) * band_stride;
    return {unsigned(row) < height ? address(0, row) : band,
            bands + (2 * border_y * band_stride + (2 * (row + border_y) + 1) * border_x * sample_bytes)};
  }

  DEVICE u8* at(const Row& row, int column) const {
    const bool is_inside = unsigned(column) < width;
    const int offset = is_inside ? column * pixel_bytes : (column < 0 ? column : column - width) * sample_bytes;
    return (is_inside ? row.inside : row.beside) + offset;
  }
};
