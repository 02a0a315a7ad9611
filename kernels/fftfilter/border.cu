// Copies components into the middle of larger ones, and fills the border with a guess at the
// scene outside the frame. src/elements/fftfilter/plan/border.rs explains the guess, and makes it for
// the CPU in the same steps. blockIdx.z is the component.
#include "tables.h"

KERNEL(copy_inside_border, 64) {
  const int x = blockIdx.x * copy_inside_border_x + threadIdx.x, top = blockIdx.y * COPIED_ROWS;
  if (x >= p.input.width) return;
  const Component input(p.input, blockIdx.z), output(p.output, blockIdx.z);
  with_word_type(p.input, [&](auto word) {
    float values[COPIED_ROWS];
    UNROLL for (int j = 0; j < COPIED_ROWS; j++) values[j] = input.load(word, x, clamp(top + j, 0, p.input.height - 1));
    UNROLL for (int j = 0; j < COPIED_ROWS; j++) {
      output.store(word, output.address(x + p.border_x, top + j + p.border_y), values[j], top + j < p.input.height);
    }
  });
}

// Deconvolution would amplify a sample that was rounded the other way, so nothing here may be fused.
DEVICE float multiply_add(float a, float b, float c) { return add(multiply(a, b), c); }
DEVICE float between(float from, float to, float share) { return multiply_add(to - from, share, from); }
DEVICE float within(float position, int length) { return smaller(larger(position, 0.0f), float(length - 1)); }

DEVICE float squared_distance(const Spread& spread, float dx, float dy) {
  return multiply_add(dx, multiply_add(spread.xx, dx, multiply(spread.xy, dy)), multiply(multiply(spread.yy, dy), dy));
}

template <class Word>
DEVICE float continued(const BorderParams& p, Word word, float x, float y) {
  const Component input(p.input, blockIdx.z);
  const int width = p.input.width, height = p.input.height;
  const auto sample = [&](float at_x, float at_y) {
    at_x = within(at_x, width), at_y = within(at_y, height);
    const int left = at_x, top = at_y, right = clamp(left + 1, 0, width - 1), bottom = clamp(top + 1, 0, height - 1);
    const auto row = [&](int y) { return between(input.load(word, left, y), input.load(word, right, y), at_x - left); };
    return between(row(top), row(bottom), at_y - top);
  };

  const float row = within(y, height), on_row = within(multiply_add(row - y, p.spread.x_for_y, x), width);
  const float column = within(x, width), on_column = within(multiply_add(column - x, p.spread.y_for_x, y), height);
  const float to_row = squared_distance(p.spread, on_row - x, row - y);
  const float to_column = squared_distance(p.spread, column - x, on_column - y);
  const float edge_x = to_row < to_column ? on_row : column, edge_y = to_row < to_column ? row : on_column;
  const float edge = sample(edge_x, edge_y), distance = square_root(smaller(to_row, to_column));
  if (!(distance > 0 && distance < 1)) return edge;

  const auto inside = [&](float lengths) {
    const float scale = lengths / distance;
    return sample(multiply_add(edge_x - x, scale, edge_x), multiply_add(edge_y - y, scale, edge_y));
  };
  return multiply_add(p.spread.echo, between(inside(1), edge, distance) - inside(1 - distance), edge);
}

// The nearest position inside that is a whole number of periods away.
DEVICE int repeated(int position, int length, int period) {
  if (position < 0) return period - 1 - (-1 - position) % period;
  return position < length ? position : length - period + (position - length) % period;
}

// A thread for each point: first the rows above and below, then the rest of the two sides.
KERNEL(fill_border, 64) {
  const int width = p.input.width, height = p.input.height;
  const int index = blockIdx.x * fill_border_x + threadIdx.x, in_sides = index - 2 * p.border_y * p.output.width;
  // Counts from -border to 0, and on from `length`.
  const auto outside = [](int i, int border, int length) { return i - border + (i < border ? 0 : length); };
  const int x = in_sides < 0 ? index % p.output.width - p.border_x : outside(in_sides % (2 * p.border_x), p.border_x, width);
  const int y = in_sides < 0 ? outside(index / p.output.width, p.border_y, height) : in_sides / (2 * p.border_x);
  if (in_sides >= 0 && y >= height) return;

  const Component output(p.output, blockIdx.z);
  with_word_type(p.input, [&](auto word) {
    const Component input(p.input, blockIdx.z);
    const float level = p.period_x == 0 ? continued(p, word, x, y)
                                        : input.load(word, repeated(x, width, p.period_x), repeated(y, height, p.period_y));
    output.store(word, output.address(x + p.border_x, y + p.border_y), level);
  });
}
