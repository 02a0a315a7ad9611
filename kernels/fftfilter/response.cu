// Lays a response out as a filter's kernels read it. A radial or notch response is worked out on the way, so that it
// can change on every frame. src/elements/fftfilter/filter/plan/response.rs states the same formulas for the CPU.
#include "cosine_pairs.h"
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

DEVICE Complex response_at(const ResponseParams& p, int x, int y) {
  if (p.table.values.address) return entry_at(p.table, x, y);
  const float fx = (2 * x > p.period_x ? x - p.period_x : x) * p.bin_x;
  const float fy = (2 * y > p.period_y ? y - p.period_y : y) * p.bin_y;
  // A Nyquist bin stands for both signs. Their mean keeps the impulse response real.
  const int signs_x = 2 * x == p.period_x ? 2 : 1, signs_y = 2 * y == p.period_y ? 2 : 1;
  float sum = 0;
  NO_UNROLL for (int i = 0; i < signs_x * signs_y; i++) sum += pass_band(p, i % signs_x ? -fx : fx, i >= signs_x ? -fy : fy);
  return {p.stop_gain + p.gain_range * sum * (signs_x == 2 ? 0.5f : 1) * (signs_y == 2 ? 0.5f : 1), 0};
}

// What a term of cosine_pairs.h multiplies the cosine at (x, y) by.
DEVICE float term_at(const ResponseParams& p, unsigned term, int x, int y) {
  if (2 * x == p.period_x || 2 * y == p.period_y) return 0;
  const Complex own = response_at(p, x, y), opposite = p.terms == 1 ? own : response_at(p, x, y ? p.period_y - y : 0);
  const Complex sum = has_sines_down(term) ? opposite - own : opposite + own;
  // Each of the two inverse transforms doubles it too.
  return (term < 2 ? sum.re : term == 2 ? sum.im : -sum.im) / 8;
}

// The gains lie by term (blockIdx.z), strip of `lines` columns (blockIdx.y), row, and column of the strip.
KERNEL(fill_response, 64) {
  const unsigned in_strip = blockIdx.x * fill_response_x + threadIdx.x, row = in_strip / p.lines;
  if (row >= p.row_count) return;
  const unsigned column = blockIdx.y * p.lines + in_strip % p.lines;
  const int x = p.columns.address ? p.columns[column] : column, y = p.rows.address ? p.rows[row] : row;
  const unsigned first = ((blockIdx.z * gridDim.y + blockIdx.y) * p.row_count * p.lines + in_strip) * p.parts;

  NO_UNROLL for (unsigned part = 0; part < p.parts; part++) {
    float gain;
    if (p.terms) {
      gain = term_at(p, blockIdx.z, part ? p.period_x / 2 - x : x, y);
    } else {
      const Complex both = response_at(p, x, y);
      gain = part ? both.im : both.re;
    }
    if (p.is_half) reinterpret_cast<u16*>(&p.gains[0])[first + part] = half_of(gain);
    else p.gains[first + part] = as_bits(gain);
  }
}
