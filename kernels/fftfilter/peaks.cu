// Gathers what autonotch judges a frame by. src/elements/fftfilter/repair/notches/search.rs explains it, and
// src/elements/fftfilter/repair/notches/cpu.rs does the same on the CPU. blockIdx.z is the component.
#include "tables.h"
#include "texture.h"

// A bin of a power spectrum, with its neighbours. The other half of the spectrum is a mirror image.
struct Bin {
  const float* levels;
  int width, height, x, y;

  DEVICE float operator()(int dx, int dy) const {
    const int column = (x + dx) & (width - 1), sign = 2 * column > width ? -1 : 1;
    return levels[((sign * column) & (width - 1)) * height + ((sign * (y + dy)) & (height - 1))];
  }
};

// blockIdx.y is the column.
KERNEL(find_peaks, 64) {
  // A fifth of the bins of noise are higher than their neighbours. They are listed, so that whole warps go on with them.
  SHARED(unsigned, summits, 1 + find_peaks_x);
  unsigned& count = summits[find_peaks_x];
  const float* const levels = p.power + 2 * blockIdx.z * p.columns * p.height;
  const Bin own = {levels, p.width, p.height, int(blockIdx.y), int(blockIdx.x * find_peaks_x + threadIdx.x)};
  const bool is_summit = !(own(0, 0) < max(max(max(own(-1, 0), own(1, 0)), max(own(0, -1), own(0, 1))), p.least_power)) && (own.x || own.y);
  if (threadIdx.x == 0) count = 0;
  barrier();
  if (is_summit) summits[atomic_add(&count, 1u)] = own.y;
  barrier();
  if (threadIdx.x >= count) return;

  const int x = own.x, y = summits[threadIdx.x];
  const Bin at = {levels, p.width, p.height, x, y};
  const float power = at(0, 0);
  const float fx = float(x) / p.width, fy = float(2 * y > p.height ? y - p.height : y) / p.height;
  const float half_way = sqrt(fx * fx + fy * fy) / 2;
  const auto read_ring = [&](int ring, float (&pairs)[RING_PAIRS]) {
    const float radius = min(p.rings.radii[ring], half_way);
    const float across = max(radius, p.rings.least_x[ring]), down = max(radius, p.rings.least_y[ring]);
    const float u = fx / across, v = fy / down, scale = 1 / sqrt(u * u + v * v);
    UNROLL for (int i = 0; i < RING_PAIRS; i++) {
      const float cosine = p.rings.cosines[i], sine = p.rings.sines[i];
      const int dx = nearest_integer((u * cosine - v * sine) * (scale * across * p.width));
      const int dy = nearest_integer((v * cosine + u * sine) * (scale * down * p.height));
      pairs[i] = min(at(dx, dy), at(-dx, -dy));
    }
  };

  // Most bins drop out at one ring.
  float pairs[RING_PAIRS];
  read_ring(RINGS / 2, pairs);
  int too_high = 0;
  UNROLL for (int i = 0; i < RING_PAIRS; i++) too_high += p.least_ratio * pairs[i] > power;
  if (4 * too_high >= RING_PAIRS) return;

  const float contrast = levels[(p.columns + x) * p.height + y];
  Candidate found{p.first_component + blockIdx.z, x, y, power, at(-1, 0), at(1, 0), at(0, -1), at(0, 1), contrast, power, {}};
  float inner = power;
  NO_UNROLL for (int ring = 0; ring < RINGS; ring++) {
    read_ring(ring, pairs);
    float highest = 0, sum = 0;
    UNROLL for (int i = 0; i < RING_PAIRS; i++) {
      highest = max(highest, pairs[i]);
      if (i > 1 && i < RING_PAIRS - 1) sum += pairs[i];
    }
    found.skirt[ring] = sum / (RING_PAIRS - 3);
    found.surroundings = min(found.surroundings, max(inner, highest));
    inner = highest;
  }
  if (power < p.least_ratio * found.surroundings) return;
  const unsigned slot = atomic_add(p.count, 1u);
  if (slot < p.capacity) p.candidates[slot] = found;
}

KERNEL(take_spots, 64) {
  static_assert(SPOT_GRID % take_spots_y == 0, "blocks must fill the grid");
  const int column = threadIdx.x, row = blockIdx.y * take_spots_y + threadIdx.y, index = row * SPOT_GRID + column;
  // Each spot has its own place in its cell, so that no pattern keeps in step with them.
  const int x = (64 * column + index * 37 % 61) * p.input.width / (64 * SPOT_GRID);
  const int y = (64 * row + index * 23 % 59) * p.input.height / (64 * SPOT_GRID);
  with_word_type(p.input, [&](auto word) {
    const Texture texture(p.input, Component(p.input, blockIdx.z), word, x, y);
    p.spots[blockIdx.z * SPOT_GRID * SPOT_GRID + index] = Spot{texture.level, texture.roughness};
  });
}
