// Lists the bins of a power spectrum that stand far above a ring around them.
// src/elements/fftfilter/plan/peaks.rs explains the test.
#include "tables.h"

// blockIdx.y is the column; the other half of the spectrum is a mirror image.
KERNEL(find_peaks, 64) {
  const int x = blockIdx.y, y = blockIdx.x * find_peaks_x + threadIdx.x;
  const auto at = [&](int dx, int dy) {
    return p.power[((x + dx) & (p.width - 1)) * p.height + ((y + dy) & (p.height - 1))];
  };
  Candidate found{x, y, at(0, 0), at(-1, 0), at(1, 0), at(0, -1), at(0, 1), 0};
  const float neighbour = larger(larger(found.left, found.right), larger(found.above, found.below));
  if (found.power < p.least_power || found.power < neighbour) return;

  // Eight at a time: most bins drop out in the first round, and a peak's loads overlap.
  for (unsigned first = 0; first < p.ring_length; first += 8) {
    UNROLL for (unsigned i = first; i < first + 8; i++) {
      const Offset offset = p.ring[i < p.ring_length ? i : 0];
      found.surroundings = larger(found.surroundings, smaller(at(offset.x, offset.y), at(-offset.x, -offset.y)));
    }
    if (found.power < p.least_ratio * found.surroundings) return;
  }
  const unsigned slot = atomic_add(p.count, 1u);
  if (slot < p.capacity) p.candidates[slot] = found;
}
