// What the kernels for cameras share, as <rscuda_cameras.h>. It includes <rscuda.h>.
#pragma once
#include <rscuda.h>

// The pixel with that number in a sequence which covers a frame evenly, however soon it is cut off.
__device__ inline int2 scattered(unsigned number, int width, int height) {
  return {int(__umulhi(number * 3242174889u + 2147483648u, width)), int(__umulhi(number * 2447445414u + 2147483648u, height))};
}

// Of the numbers of all the threads of a one-dimensional block, less any NaN. All its threads must call this.
// It is looked for from `low` to `high`, and each of the `steps` halves that range.
template <int kEach>
__device__ float block_percentile(const float (&values)[kEach], float percent, float low, float high, int steps) {
  const auto count_to = [&](float limit) {
    int own = 0, count = 0;
    for (int k = 0; k < kEach; k++) own += values[k] <= limit;
    for (int bit = 1; bit <= kEach; bit *= 2) count += bit * __syncthreads_count(own & bit);
    return count;
  };
  const float rank = fmaxf(count_to(3e38f) * percent / 100, 0.5f);
  for (int step = 0; step < steps; step++) {
    const float middle = (low + high) / 2;
    if (count_to(middle) >= rank) high = middle;
    else low = middle;
  }
  return (low + high) / 2;
}

// Mirrors a square of four, across or down or both.
template <class T>
__device__ void flip_square(T (&square)[2][2], bool across, bool down) {
  const auto swap = [](T& a, T& b) {
    const T held = a;
    a = b, b = held;
  };
  if (across) swap(square[0][0], square[0][1]), swap(square[1][0], square[1][1]);
  if (down) swap(square[0][0], square[1][0]), swap(square[0][1], square[1][1]);
}
