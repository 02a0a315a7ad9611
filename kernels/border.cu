// Copies components into the middle of larger ones whose border looks as blurred as the picture:
// its slope at the edge, carried on for half the border and convolved with the PSF.
// src/filter/border.rs says why.
#include "samples.h"

struct Tap {
  int x, y;
  float weight;
};

struct BorderParams {
  Components input, output;
  Global<const Tap> taps;
  unsigned tap_count;
};

constexpr int kBorderRows = 8;

KERNEL(add_border, BorderParams, 256, 4) {
  const int column = blockIdx.x * 256 + threadIdx.x, first_row = blockIdx.y * kBorderRows;
  if (column >= p.output.width) return;
  const Component input(p.input, blockIdx.z), output(p.output, blockIdx.z);
  const int width = p.input.width, height = p.input.height;
  const int border_x = (p.output.width - width) / 2, border_y = (p.output.height - height) / 2;
  const int x = column - border_x, top = first_row - border_y;

  with_word_type(p.input, [&](auto word) {
    const auto sample = [&](int at_x, int at_y) {
      return float(input.load(word, clamp(at_x, 0, width - 1), clamp(at_y, 0, height - 1)));
    };
    // A point reflection through the nearest edge sample.
    const auto continued = [&](int at_x, int at_y) {
      const int edge_x = clamp(at_x, 0, width - 1), edge_y = clamp(at_y, 0, height - 1);
      return 2 * sample(edge_x, edge_y) - sample(edge_x - clamp(at_x - edge_x, -border_x / 2, border_x / 2),
                                                 edge_y - clamp(at_y - edge_y, -border_y / 2, border_y / 2));
    };
    float values[kBorderRows];
    UNROLL for (int j = 0; j < kBorderRows; j++) values[j] = sample(x, top + j);

    const bool is_beside = x < 0 || x >= width;
    if (is_beside || top < 0 || top + kBorderRows > height) {
      float blurred[kBorderRows] = {};
      for (unsigned i = 0; i < p.tap_count; i++) {
        const Tap tap = p.taps[i];
        UNROLL for (int j = 0; j < kBorderRows; j++) {
          blurred[j] = add(blurred[j], multiply(tap.weight, continued(x - tap.x, top + j - tap.y)));
        }
      }
      UNROLL for (int j = 0; j < kBorderRows; j++) {
        if (is_beside || top + j < 0 || top + j >= height) values[j] = blurred[j];
      }
    }
    UNROLL for (int j = 0; j < kBorderRows; j++) {
      output.store(word, output.address(column, first_row + j), values[j], first_row + j < p.output.height);
    }
  });
}
