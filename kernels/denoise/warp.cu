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
KERNEL(warp_canvas, 96) {
  const int i = blockIdx.x * warp_canvas_x + threadIdx.x, j = blockIdx.y * warp_canvas_y + threadIdx.y;
  const int x = 4 * i, y = 4 * j, width = p.warped.width;
  if (x >= width || y >= p.warped.height) return;
  const Pair motion = motion_at(p.vectors, p.cell, p.scale, x + 2, y + 2);
  float across[kTaps], down[kTaps];
  const int left = x + find_taps(p.spline, motion.value[0], across);
  const int top = y + find_taps(p.spline, motion.value[1], down);

  Quad sums[4] = {};
  const auto gather = [&](auto column) {
    UNROLL for (int line = 0; line < kReached; line++) {
      const float* const source = row(p.source, top + line);
      float levels[kReached];
      UNROLL for (int k = 0; k < kReached; k++) levels[k] = *column(source, k);
      UNROLL for (int u = 0; u < 4; u++) {
        float level = 0;
        UNROLL for (int k = 0; k < kTaps; k++) level += across[k] * levels[u + k];
        UNROLL for (int v = 0; v < 4; v++) {
          if (line >= v && line - v < kTaps) sums[v].value[u] += down[line - v] * level;
        }
      }
    }
  };
  if (left >= 0 && left + kReached <= width) gather([&](const float* source, int k) { return source + left + k; });
  else gather([&](const float* source, int k) { return source + clamp(left + k, 0, width - 1); });
  UNROLL for (int v = 0; v < 4; v++) *reinterpret_cast<Quad*>(p.warped.data + ((y + v) * width + x)) = sums[v];

  if (exists(p.warped_shares)) {
    // The four blocks that cover the place that these samples came from.
    const int du = nearest_integer(0.25f * motion.value[0]), dv = nearest_integer(0.25f * motion.value[1]);
    const float share = exists(p.shares) ? around(p.shares, i + du + 1, j + dv + 1) : 1;
    row(p.warped_shares, j)[i] = p.verdict.data[0] > 0 ? USELESS : share;
  }
}
