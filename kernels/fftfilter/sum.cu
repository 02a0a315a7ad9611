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

DEVICE unsigned sum_of_pixel(const Components& input, unsigned shift, unsigned x, unsigned y) {
  unsigned sum = 0;
  NO_UNROLL for (unsigned component = 0; component < input.count; component++) {
    with_word_type(input, [&](auto word) { sum += Component(input, component).load(word, x, y); });
  }
  return umin(sum >> shift, 0xffff);
}

// Adds up the components of some pixels, for the host to look at. blockIdx.y is the row of the result.
KERNEL(gather_levels, 64) {
  const unsigned column = blockIdx.x * gather_levels_x + threadIdx.x, row = blockIdx.y, width = p.x.side * p.x.count;
  if (column >= width) return;
  const auto place = [](const Patches& patches, unsigned index) {
    return patches.first + index + quotient(index, patches.side) * (patches.pitch - patches.side);
  };
  p.levels[row * width + column] = sum_of_pixel(p.input, p.shift, place(p.x, column), place(p.y, row));
}

// A block of threads for each block of samples, with a thread for each column.
KERNEL(measure_bends, 64) {
  SHARED(float, columns, BEND_BLOCK);
  const int x = blockIdx.x * BEND_BLOCK + threadIdx.x, top = blockIdx.y * BEND_BLOCK;
  float energy = 0;
  bool is_bright = false;
  if (threadIdx.x - BEND_REACH < BEND_BLOCK - 2u * BEND_REACH) {
    for (int y = top + BEND_REACH; y < top + BEND_BLOCK - BEND_REACH; y += 2) {
      const auto level = [&](int way) { return int(sum_of_pixel(p.input, p.shift, x + way * p.right, y + way * p.down)); };
      const int own = level(0);
      const float bend = level(-1) - 2 * own + level(1);
      energy = add(energy, multiply(bend, bend)), is_bright |= unsigned(own) >= p.bright;
    }
  }
  columns[threadIdx.x] = is_bright ? -1 : energy;
  barrier();
  if (threadIdx.x > 0) return;
  for (int column = 1; column < BEND_BLOCK; column++) energy += columns[column], is_bright |= columns[column] < 0;
  p.energies[blockIdx.y * gridDim.x + blockIdx.x] = is_bright ? 0 : energy;
}
