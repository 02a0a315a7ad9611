// Moves another frame's canvas into line with the current one.
#include "maps.h"

constexpr int kTaps = 6, kReached = 4 + kTaps - 1;

// Returns the offset of the first tap.
DEVICE int find_taps(const float (&spline)[12], float offset, float (&taps)[kTaps]) {
  const int nearest = nearest_integer(offset), whole = nearest - (nearest > offset);
  const float fraction = offset - whole;
  UNROLL for (int k = 0; k < kTaps; k++) {
    const int cubic = 4 * (k < 3 ? 2 - k : k - 3);
    const float t = k < 3 ? fraction : 1 - fraction;
    taps[k] = ((spline[cubic] * t + spline[cubic + 1]) * t + spline[cubic + 2]) * t + spline[cubic + 3];
  }
  return whole - 2;
}

// Each thread takes 4×4 samples.
KERNEL(warp_canvas, 64) {
  const int i = blockIdx.x * warp_canvas_x + threadIdx.x, j = blockIdx.y * warp_canvas_y + threadIdx.y;
  const int x = 4 * i, y = 4 * j, width = p.warped.width;
  if (x >= width || y >= p.warped.height) return;
  Pair motion = motion_at(p.vectors, p.cell, p.scale, x + 2, y + 2);
  const bool repeats = is_repeat(p.stamp);
  if (repeats) motion = {};
  float across[kTaps], down[kTaps];
  const int left = x + find_taps(p.spline, motion.value[0], across);
  const int top = y + find_taps(p.spline, motion.value[1], down);

  // Three whole quads hold the samples that a row needs, so the taps move along to meet those.
  const int skipped = left & 3;
  float moved[kTaps + 3];
  UNROLL for (int k = 0; k < kTaps + 3; k++) {
    moved[k] = 0;
    UNROLL for (int shift = 0; shift < 4; shift++) {
      if (k >= shift && k - shift < kTaps) moved[k] = skipped == shift ? across[k - shift] : moved[k];
    }
  }

  const int first = left - skipped;
  Quad sums[4] = {};
  UNROLL for (int line = 0; line < kReached; line++) {
    float levels[12];
    UNROLL for (int part = 0; part < 3; part++) {
      // Beyond its sides, the canvas repeats its outermost quads.
      Quad quad;
      load_floats(row(p.source, top + line, within(first + 4 * part, width - 3)), quad.value);
      UNROLL for (int k = 0; k < 4; k++) levels[4 * part + k] = quad.value[k];
    }
    UNROLL for (int u = 0; u < 4; u++) {
      float level = 0;
      UNROLL for (int k = 0; k < kTaps + 3; k++) level += moved[k] * levels[u + k];
      UNROLL for (int v = 0; v < 4; v++) {
        if (line >= v && line - v < kTaps) sums[v].value[u] += down[line - v] * level;
      }
    }
  }
  UNROLL for (int v = 0; v < 4; v++) store_floats(p.warped.data + ((y + v) * width + x), sums[v].value);

  State state = repeats ? useless_state() : fresh_state();
  if (exists(p.states)) {
    // The four blocks that cover the place that these samples came from.
    const int du = nearest_integer(0.25f * motion.value[0]), dv = nearest_integer(0.25f * motion.value[1]);
    state = repeats ? state_at(p.states, i, j) : state_around(p.states, i + du + 1, j + dv + 1);
  }
  store_state(p.warped_states, i, j, !repeats && p.verdict.data[0] > 0 ? useless_state() : state);
}
