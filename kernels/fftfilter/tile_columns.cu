// Middle kernel for large tiles: transforms columns, multiplies by the response and inverts
// them, in place. Built once a LENGTH. Neighbouring threads take neighbouring columns.
#include "line_fft.h"
#include "tiling.h"

constexpr int kColumnsPerBlock = filter_columns_x;
static_assert(filter_columns_y == kLineThreads, "the block does not suit the FFT");

KERNEL(filter_columns, 64) {
  SHARED(Complex, shared, kColumnsPerBlock * kLineShared);
  const unsigned t = threadIdx.y, x = blockIdx.x * kColumnsPerBlock + threadIdx.x;
  Complex* column = scratch_point(p, blockIdx.y, x, t);

  Complex v[16];
  UNROLL for (int j = 0; j < 16; j++) v[j] = fetch(column[j * kLineThreads * kStrip]);
  line_fft<kColumnsPerBlock>(v, t, shared + threadIdx.x);
  multiply_by_gains(p, v, x * kLength + t, kLineThreads);
  barrier();
  line_inverse_fft<kColumnsPerBlock>(v, t, shared + threadIdx.x);
  UNROLL for (int j = 0; j < 16; j++) {
    if (is_kept(p.y, t + j * kLineThreads)) column[j * kLineThreads * kStrip] = v[j];
  }
}
