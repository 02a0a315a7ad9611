// Fills the border of some components with a guess at the scene outside the frame.
// src/elements/fftfilter/filter/plan/border.rs explains the guess, and makes it for the CPU in the same steps.
// blockIdx.z is the component.
#include "source.h"

// Deconvolution would amplify a sample that was rounded the other way, so nothing here may be fused.
DEVICE float multiply_add(float a, float b, float c) { return add(multiply(a, b), c); }
DEVICE float between(float from, float to, float share) { return multiply_add(to - from, share, from); }
DEVICE float within(float position, int length) { return min(max(position, 0.0f), float(length - 1)); }

DEVICE float squared_distance(const Spread& spread, float dx, float dy) {
  return multiply_add(dx, multiply_add(spread.xx, dx, multiply(spread.xy, dy)), multiply(multiply(spread.yy, dy), dy));
}

template <class Word>
DEVICE float continued(const BorderParams& p, Word word, float x, float y) {
  const Component input(p.input, blockIdx.z);
  const int width = p.input.width, height = p.input.height;
  const auto level = [&](unsigned x, unsigned y) {
    return float(input.load(word, stepped(stepped(input.first, input.stride, y), input.pixel_bytes, x)));
  };
  const auto sample = [&](float at_x, float at_y) {
    at_x = within(at_x, width), at_y = within(at_y, height);
    const int left = at_x, top = at_y, right = umin(left + 1, width - 1), bottom = umin(top + 1, height - 1);
    const auto row = [&](int y) { return between(level(left, y), level(right, y), at_x - left); };
    return between(row(top), row(bottom), at_y - top);
  };

  const float row = within(y, height), on_row = within(multiply_add(row - y, p.spread.x_for_y, x), width);
  const float column = within(x, width), on_column = within(multiply_add(column - x, p.spread.y_for_x, y), height);
  const float to_row = squared_distance(p.spread, on_row - x, row - y);
  const float to_column = squared_distance(p.spread, column - x, on_column - y);
  const float edge_x = to_row < to_column ? on_row : column, edge_y = to_row < to_column ? row : on_column;
  // A point on the edge lies between two samples, not four.
  const int left = edge_x, top = edge_y, is_on_row = to_row < to_column;
  const float next = level(umin(left + is_on_row, width - 1), umin(top + !is_on_row, height - 1));
  const float edge = between(level(left, top), next, is_on_row ? edge_x - left : edge_y - top);
  if (min(to_row, to_column) >= 1) return edge;
  const float distance = sqrt(min(to_row, to_column));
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

// A thread makes one sample. blockIdx.y counts the rows above and below, and then the sides, `side_rows` at a time.
KERNEL(fill_border, 32) {
  const Border& border = p.border;
  const int width = p.input.width, height = p.input.height, across = blockIdx.x * fill_border_x + threadIdx.x;
  const int in_sides = blockIdx.y - 2 * border.y, side_row = quotient(across, 2 * border.x);
  // Counts from -size to 0, and on from `length`.
  const auto outside = [](int i, int size, int length) { return i - size + (i < size ? 0 : length); };
  const int x = in_sides < 0 ? across - border.x : outside(across - side_row * 2 * border.x, border.x, width);
  const int y = in_sides < 0 ? outside(blockIdx.y, border.y, height) : in_sides * p.side_rows + side_row;
  if (in_sides < 0 ? x >= width + border.x : side_row >= p.side_rows || y >= height) return;

  const Source input(p.input, border, blockIdx.z);
  with_word_type(p.input, [&](auto word) {
    const float level = p.period_x == 0 ? continued(p, word, x, y)
                                        : input.load(word, repeated(x, width, p.period_x), repeated(y, height, p.period_y));
    input.store(word, input.at(input.start_of(y), x), level);
  });
}
