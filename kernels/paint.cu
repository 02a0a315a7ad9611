// Draws a response or a power spectrum with zero frequency in the middle.
// src/filter/view.rs states the layout and the scale.
#include "samples.h"

struct PaintParams {
  Components output;
  Table table;
  const int *bin_of_column, *bin_of_row;  // negative where the table has no such frequency
  float black, range;                     // a range of zero paints a plain level
  unsigned is_logarithmic;
  float power_floor, log_scale;
};

KERNEL(paint_table, PaintParams, 256, 4) {
  const int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  if (x >= p.output.width || y >= p.output.height) return;

  float brightness = 0;
  if (p.range != 0 && p.bin_of_row[y] >= 0) {
    const Complex value = p.table.at(p.bin_of_column[x], p.bin_of_row[y]);
    brightness = p.is_logarithmic ? 1 + p.log_scale * log_base_two(value.re + p.power_floor)
                                  : square_root(power(value));
  }
  const float level = p.black + p.range * smaller(brightness, 1.0f);
  const Component output(p.output, blockIdx.z);
  with_word_type(p.output, [&](auto word) { output.store(word, output.address(x, y), level); });
}
