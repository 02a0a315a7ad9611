// Copies components into the middle of larger ones, and fills the border so that it looks as
// blurred as the picture: the slope at the edge, carried on for half the border and convolved with
// the PSF. src/filter/border.rs says why. blockIdx.z is the component.
#include "samples.h"

struct Tap {
  int x, y;
  float weight;
};

struct BorderParams {
  Components input, output;
  Global<const Tap> taps;
  unsigned tap_count;
  int border_x, border_y;
};

constexpr int kCopiedRows = 16;

KERNEL(copy_inside_border, BorderParams, 256, 4) {
  const int x = blockIdx.x * 256 + threadIdx.x, top = blockIdx.y * kCopiedRows;
  if (x >= p.input.width) return;
  const Component input(p.input, blockIdx.z), output(p.output, blockIdx.z);
  with_word_type(p.input, [&](auto word) {
    float values[kCopiedRows];
    UNROLL for (int j = 0; j < kCopiedRows; j++) values[j] = input.load(word, x, clamp(top + j, 0, p.input.height - 1));
    UNROLL for (int j = 0; j < kCopiedRows; j++) {
      output.store(word, output.address(x + p.border_x, top + j + p.border_y), values[j], top + j < p.input.height);
    }
  });
}

// A thread for each point: first the rows above and below, then the rest of the two sides.
KERNEL(blur_border, BorderParams, 256, 4) {
  const int width = p.input.width, height = p.input.height;
  const int index = blockIdx.x * 256 + threadIdx.x, in_sides = index - 2 * p.border_y * p.output.width;
  // Counts from -border to 0, and on from `length`.
  const auto outside = [](int i, int border, int length) { return i - border + (i < border ? 0 : length); };
  const int x = in_sides < 0 ? index % p.output.width - p.border_x : outside(in_sides % (2 * p.border_x), p.border_x, width);
  const int y = in_sides < 0 ? outside(index / p.output.width, p.border_y, height) : in_sides / (2 * p.border_x);
  if (in_sides >= 0 && y >= height) return;

  const Component input(p.input, blockIdx.z), output(p.output, blockIdx.z);
  with_word_type(p.input, [&](auto word) {
    // A point reflection through the nearest edge sample.
    const auto continued = [&](int at_x, int at_y) {
      const int edge_x = clamp(at_x, 0, width - 1), edge_y = clamp(at_y, 0, height - 1);
      const int inner_x = clamp(edge_x - clamp(at_x - edge_x, -p.border_x / 2, p.border_x / 2), 0, width - 1);
      const int inner_y = clamp(edge_y - clamp(at_y - edge_y, -p.border_y / 2, p.border_y / 2), 0, height - 1);
      return 2.0f * input.load(word, edge_x, edge_y) - input.load(word, inner_x, inner_y);
    };
    float blurred = 0;
    for (unsigned i = 0; i < p.tap_count; i++) {
      const Tap tap = p.taps[i];
      blurred = add(blurred, multiply(tap.weight, continued(x - tap.x, y - tap.y)));
    }
    output.store(word, output.address(x + p.border_x, y + p.border_y), blurred);
  });
}
