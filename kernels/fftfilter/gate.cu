// Takes deconvolution's ghosts out of flat areas. src/elements/fftfilter/filter/plan/gate.rs explains it, and
// src/elements/fftfilter/filter/cpu/gate.rs does the same on the CPU.
#include "tables.h"

// A thread for each node.
KERNEL(find_detail, 64) {
  const int column = blockIdx.x * find_detail_x + threadIdx.x, row = blockIdx.y * find_detail_y + threadIdx.y;
  if (column >= p.nodes_x || row >= p.nodes_y) return;
  // The square moves inwards at an edge.
  const auto place = [](int node, int pitch, int length, int point) {
    const int start = clamp((node - 1) * pitch, 0, length - 2 * pitch);
    return start + (2 * point + 1) * pitch / DETAIL_POINTS;
  };
  float first = 0, sum = 0, squares = 0, across = 0, down = 0;
  with_word_type(p.input, [&](auto word) {
    NO_UNROLL for (int j = 0; j < DETAIL_POINTS; j++) {
      float levels[DETAIL_POINTS] = {};
      NO_UNROLL for (unsigned component = 0; component < p.input.count; component++) {
        const Component input(p.input, component);
        const int y = place(row, p.pitch_y, p.input.height, j);
        UNROLL for (int i = 0; i < DETAIL_POINTS; i++) levels[i] += input.load(word, place(column, p.pitch_x, p.input.width, i), y);
      }
      if (j == 0) first = levels[0];
      UNROLL for (int i = 0; i < DETAIL_POINTS; i++) {
        const float level = levels[i] - first;
        sum += level, squares += level * level;
        across += level * (2 * i + 1 - DETAIL_POINTS), down += level * (2 * j + 1 - DETAIL_POINTS);
      }
    }
  });
  constexpr float kCount = DETAIL_POINTS * DETAIL_POINTS;
  const float variance = (squares - (sum * sum + (across * across + down * down) * (3 / (kCount - 1))) / kCount) / kCount;
  p.openness[row * p.nodes_x + column] = min(max((variance - p.shut_below) / (p.open_above - p.shut_below), 0.0f), 1.0f);
}

// blockIdx.z is the component.
KERNEL(apply_gate, 64) {
  const int x = blockIdx.x * apply_gate_x + threadIdx.x, top = blockIdx.y * COPIED_ROWS;
  if (x >= p.input.width) return;
  const Component input(p.input, blockIdx.z), output(p.output, blockIdx.z);
  const auto between = [](float from, float to, float share) { return from + (to - from) * share; };
  const float bias = level_of(p.bias, blockIdx.z), across = x * p.scale_x;
  with_word_type(p.input, [&](auto word) {
    float levels[COPIED_ROWS];
    UNROLL for (int j = 0; j < COPIED_ROWS; j++) {
      const int y = clamp(top + j, 0, p.input.height - 1);
      const float down = y * p.scale_y, right = across - int(across);
      const float* const above = p.openness + int(down) * p.nodes_x + int(across);
      const float* const below = above + p.nodes_x;
      const float openness = between(between(above[0], above[1], right), between(below[0], below[1], right), down - int(down));
      levels[j] = between(input.load(word, x, y) * p.gain + bias, output.load(word, x, y), openness);
    }
    UNROLL for (int j = 0; j < COPIED_ROWS; j++) output.store(word, output.address(x, top + j), levels[j], top + j < p.input.height);
  });
}
