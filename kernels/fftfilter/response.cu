// Fills the table of a radial or notch response, so that it can change on every frame.
// src/elements/fftfilter/filter/plan/response.rs states the same formulas for the CPU.
#include "tables.h"

DEVICE float low_pass(float ratio_squared, unsigned butterworth_order) {
  if (butterworth_order == 0) return fast_exp2(-ratio_squared);
  float ratio_power = 1;
  for (unsigned i = 0; i < butterworth_order; i++) ratio_power *= ratio_squared;
  // An overflow to infinity gives the right answer, zero.
  return 1 / (1 + ratio_power);
}

DEVICE float squared_length(float x, float y) { return x * x + y * y; }

DEVICE float pass_band(const ResponseParams& p, float fx, float fy) {
  const unsigned order = p.butterworth_order;
  float band = low_pass(squared_length(fx, fy) * p.keep_below, order);
  if (p.remove_below != 0) band *= 1 - low_pass(squared_length(fx, fy) * p.remove_below, order);
  NO_UNROLL for (unsigned i = 0; i < p.notch_count; i++) {
    const float x = p.notches[i].x, y = p.notches[i].y, scale = p.notches[i].inverse_width_squared;
    // Of many notches, few come near this column.
    if (order == 0 && min((fx - x) * (fx - x), (fx + x) * (fx + x)) * scale > 40) continue;
    band *= 1 - low_pass(squared_length(fx - x, fy - y) * scale, order);
    band *= 1 - low_pass(squared_length(fx + x, fy + y) * scale, order);
  }
  return p.is_inverted ? 1 - band : band;
}

// blockIdx.y counts through the runs' columns.
KERNEL(fill_response, 64) {
  unsigned run = 0, column = blockIdx.y;
  NO_UNROLL for (; column >= p.runs[run].count; run++) column -= p.runs[run].count;
  const int x = p.runs[run].first + column, y = blockIdx.x * blockDim.x + threadIdx.x;
  if (y >= p.period_y) return;
  const float fx = (2 * x > p.period_x ? x - p.period_x : x) * p.bin_x;
  const float fy = (2 * y > p.period_y ? y - p.period_y : y) * p.bin_y;

  // A Nyquist bin stands for both signs. Their mean keeps the impulse response real.
  const int signs_x = 2 * x == p.period_x ? 2 : 1, signs_y = 2 * y == p.period_y ? 2 : 1;
  float sum = 0;
  NO_UNROLL for (int i = 0; i < signs_x; i++) {
    NO_UNROLL for (int j = 0; j < signs_y; j++) sum += pass_band(p, i ? -fx : fx, j ? -fy : fy);
  }
  p.table[x * p.period_y + y] = p.stop_gain + p.gain_range * sum * (signs_x == 2 ? 0.5f : 1) * (signs_y == 2 ? 0.5f : 1);
}
