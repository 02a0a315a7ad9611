// Draws a response or a power spectrum with zero frequency in the middle.
// src/elements/fftfilter/filter/plan/view.rs states the layout and the scale.
#include "tables.h"

KERNEL(paint_table, 64) {
  const int x = blockIdx.x * paint_table_x + threadIdx.x, y = blockIdx.y * paint_table_y + threadIdx.y;
  if (x >= p.output.width || y >= p.output.height) return;

  float brightness = 0;
  if (p.range != 0 && p.bin_of_column[x] >= 0 && p.bin_of_row[y] >= 0) {
    const Complex value = entry_at(p.table, p.bin_of_column[x], p.bin_of_row[y]);
    brightness = p.is_logarithmic ? 1 + p.log_scale * fast_log2(value.re + p.power_floor)
                                  : sqrt(power(value));
  }
  const float level = p.black + p.range * min(brightness, 1.0f);
  const Component output(p.output, blockIdx.z);
  with_word_type(p.output, [&](auto word) { output.store(word, output.address(x, y), level); });
}
