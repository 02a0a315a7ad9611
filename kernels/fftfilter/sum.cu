// Adds up each component's samples, exactly, for its mean.
#include "tables.h"

constexpr int kThreads = sum_samples_x;

KERNEL(sum_samples, 64) {
  SHARED(unsigned, total, 1);
  if (threadIdx.x == 0) *total = 0;
  barrier();

  const Component input(p.input, blockIdx.y);
  const int first_row = blockIdx.x * SUMMED_ROWS;
  unsigned sum = 0;
  with_word_type(p.input, [&](auto word) {
    for (int left = threadIdx.x; left < p.input.width; left += 4 * kThreads) {
      UNROLL for (int i = 0; i < 4 * SUMMED_ROWS; i++) {
        const int x = left + i % 4 * kThreads, y = first_row + i / 4;
        // Loading regardless lets all sixteen loads be in flight together.
        const unsigned sample = input.load(word, clamp(x, 0, p.input.width - 1), clamp(y, 0, p.input.height - 1));
        sum += x < p.input.width && y < p.input.height ? sample : 0;
      }
    }
  });
  atomic_add(total, sum);
  barrier();
  if (threadIdx.x == 0) atomic_add(p.sums + blockIdx.y, u64(*total));
}

// Adds up the components of some pixels, for the host to look at. blockIdx.y is the row of the result.
KERNEL(gather_levels, 64) {
  const unsigned column = blockIdx.x * gather_levels_x + threadIdx.x, row = blockIdx.y, width = p.x.side * p.x.count;
  if (column >= width) return;
  const auto place = [](const Patches& patches, unsigned index) {
    return patches.first + index + quotient(index, patches.side) * (patches.pitch - patches.side);
  };
  const unsigned x = place(p.x, column), y = place(p.y, row);
  unsigned sum = 0;
  NO_UNROLL for (unsigned component = 0; component < p.input.count; component++) {
    with_word_type(p.input, [&](auto word) { sum += Component(p.input, component).load(word, x, y); });
  }
  p.levels[row * width + column] = umin(sum >> p.shift, 0xffff);
}
