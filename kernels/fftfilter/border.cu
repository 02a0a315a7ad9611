// Copies components into the middle of larger ones, and fills the border with a guess at the
// scene outside the frame. src/elements/fftfilter/filter/plan/border.rs explains the guess, and makes it for
// the CPU in the same steps. blockIdx.z is the component.
#include "tables.h"

template <class Word>
DEVICE void copy_column(const BorderParams& p, int x, int top) {
  if (x >= p.input.width) return;
  const Component input(p.input, blockIdx.z), output(p.output, blockIdx.z);
  u8 *const source = input.address(x, top), *const target = output.address(x + p.border_x, top + p.border_y);
  const unsigned last = p.input.height - 1 - top;
  unsigned words[COPIED_ROWS];
  UNROLL for (int j = 0; j < COPIED_ROWS; j++) words[j] = *reinterpret_cast<Word*>(stepped(source, input.stride, umin(j, last)));
  // Like the border, the copy holds no level that the format lacks.
  const unsigned largest = unsigned(output.maximum) << output.shift;
  UNROLL for (int j = 0; j < COPIED_ROWS; j++) {
    store_if(j <= last, reinterpret_cast<Word*>(stepped(target, output.stride, j)), sizeof(Word) == 1 ? words[j] : umin(words[j], largest));
  }
}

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

// blockIdx.y counts through three jobs, so that the quick one fills the waits of the others: the rows above and
// below, the rest of the two sides `side_rows` at a time, and the copy.
KERNEL(add_border, 32) {
  const int width = p.input.width, height = p.input.height, across = blockIdx.x * add_border_x + threadIdx.x;
  const int in_sides = blockIdx.y - 2 * p.border_y, in_copy = blockIdx.y - p.first_copying_block;
  if (in_copy >= 0) {
    return with_word_type(p.input, [&](auto word) { copy_column<decltype(word)>(p, across, in_copy * COPIED_ROWS); });
  }
  // Counts from -border to 0, and on from `length`.
  const auto outside = [](int i, int border, int length) { return i - border + (i < border ? 0 : length); };
  const int side_row = quotient(across, 2 * p.border_x);
  const int x = in_sides < 0 ? across - p.border_x : outside(across - side_row * 2 * p.border_x, p.border_x, width);
  const int y = in_sides < 0 ? outside(blockIdx.y, p.border_y, height) : in_sides * p.side_rows + side_row;
  if (in_sides < 0 ? across >= p.output.width : side_row >= p.side_rows || y >= height) return;

  const Component output(p.output, blockIdx.z);
  with_word_type(p.input, [&](auto word) {
    const Component input(p.input, blockIdx.z);
    const float level = p.period_x == 0 ? continued(p, word, x, y)
                                        : input.load(word, repeated(x, width, p.period_x), repeated(y, height, p.period_y));
    output.store(word, output.address(x + p.border_x, y + p.border_y), level);
  });
}
