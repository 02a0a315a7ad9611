// Adds up each component's samples, exactly, for its mean.
#include "samples.h"

struct SumParams {
  Components input;
  Global<u64> sums;
};

// Four rows of 8192 16-bit samples still fit a block's 32-bit total.
constexpr int kSumRows = 4;

KERNEL(sum_samples, SumParams, 256, 4) {
  SHARED(unsigned, total, 1);
  if (threadIdx.x == 0) *total = 0;
  barrier();

  const Component input(p.input, blockIdx.y);
  const int first_row = blockIdx.x * kSumRows;
  unsigned sum = 0;
  with_word_type(p.input, [&](auto word) {
    for (int left = threadIdx.x; left < p.input.width; left += 4 * 256) {
      UNROLL for (int i = 0; i < 4 * kSumRows; i++) {
        const int x = left + i % 4 * 256, y = first_row + i / 4;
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
