// First and last kernel for large tiles: samples to row spectra, and back. Built once a LENGTH.
// blockIdx.x counts rows of the tile and blockIdx.y pairs of tiles.
#include "line_fft.h"
#include "tiling.h"

constexpr int kRowsPerBlock = transform_rows_y;
static_assert(transform_rows_x == kLineThreads && invert_rows_y == kRowsPerBlock, "blocks do not suit the FFT");

KERNEL(transform_rows, 64) {
  SHARED(Complex, shared, kRowsPerBlock * kLineShared);
  const TilePair pair(p, blockIdx.y);
  const unsigned t = threadIdx.x, row = blockIdx.x * kRowsPerBlock + threadIdx.y;
  const Component input(p.input, pair.component);
  const unsigned upper = mirror(p.border_y + pair.top + row, p.input.height);
  const unsigned lower = mirror(p.border_y + pair.top + row + p.y.kept, p.input.height);

  Complex v[16];
  with_word_type(p.input, [&](auto word) {
    MirroredWalk walk(p.border_x + pair.left + t, kLineThreads, p.input.width);
    UNROLL for (int j = 0; j < 16; j++) {
      const unsigned x = walk.next();
      v[j] = {float(input.load(word, x, upper)), float(input.load(word, x, lower))};
    }
  });
  line_fft<1>(v, t, shared + threadIdx.y * kLineShared);

  Complex* spectrum = scratch_point(p, blockIdx.y, t, row);
  UNROLL for (int j = 0; j < 16; j++) spectrum[u64(unsigned(p.y.size)) * (j * kLineThreads)] = v[j];
}

// Runs over the kept rows only.
KERNEL(invert_rows, 64) {
  SHARED(Complex, shared, kRowsPerBlock * kLineShared);
  const TilePair pair(p, blockIdx.y);
  const int t = threadIdx.x, kept_row = blockIdx.x * kRowsPerBlock + threadIdx.y;
  // Spare threads of the last block repeat a row, since all must reach the barriers.
  const int row = p.y.margin + clamp(kept_row, 0, p.y.kept - 1);

  Complex v[16];
  const Complex* spectrum = scratch_point(p, blockIdx.y, t, row);
  UNROLL for (int j = 0; j < 16; j++) v[j] = fetch(spectrum[u64(unsigned(p.y.size)) * (j * kLineThreads)]);
  line_inverse_fft<1>(v, t, shared + threadIdx.y * kLineShared);

  const int upper = pair.top + row, lower = upper + p.y.kept;
  if (kept_row >= p.y.kept || upper >= p.output.height) return;
  const Component output(p.output, pair.component);
  const float bias = level_of(p.bias, pair.component);
  const unsigned columns = clamp(p.output.width - (pair.left + p.x.margin), 0, p.x.kept);
  u8 *upper_first = output.address(pair.left + t, upper), *lower_first = output.address(pair.left + t, lower);
  with_word_type(p.output, [&](auto word) {
    UNROLL for (int j = 0; j < 16; j++) {
      const bool is_wanted = unsigned(t + j * kLineThreads - p.x.margin) < columns;
      const u64 offset = u64(output.pixel_bytes) * (j * kLineThreads);
      output.store(word, upper_first + offset, v[j].re + bias, is_wanted);
      output.store(word, lower_first + offset, v[j].im + bias, is_wanted && lower < p.output.height);
    }
  });
}
