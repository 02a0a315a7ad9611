// Stands in for transform_rows when deconvolving. The input has a blurred border (border.cu),
// goes on unchanged beyond it, and fades to the component's mean across the tile's margins.
#include "line_fft.h"
#include "tiling.h"

struct FadedParams {
  TileParams tiles;
  Level mean;
  Global<const float> fade_x, fade_y;
  int border_x, border_y;
};

KERNEL(transform_faded_rows, FadedParams, kRowBlockThreads, resident_blocks(kRowBlockThreads, 64)) {
  SHARED(Complex, shared, kRowsPerBlock * kLineShared);
  const TileParams& tiles = p.tiles;
  const TilePair pair(tiles, blockIdx.y);
  const int t = threadIdx.x, row = blockIdx.x * kRowsPerBlock + threadIdx.y;
  const Component input(tiles.input, pair.component);
  const unsigned upper = clamp(pair.top + row + p.border_y, 0, tiles.input.height - 1);
  const unsigned lower = clamp(pair.top + row + p.border_y + tiles.y.kept, 0, tiles.input.height - 1);
  const float mean = p.mean.of(pair.component), fade_y = p.fade_y[row];

  Complex v[16];
  with_word_type(tiles.input, [&](auto word) {
    UNROLL for (int j = 0; j < 16; j++) {
      const int column = t + j * kLineThreads;
      const unsigned x = clamp(pair.left + column + p.border_x, 0, tiles.input.width - 1);
      const float fade = p.fade_x[column] * fade_y;
      v[j] = {mean + (input.load(word, x, upper) - mean) * fade,
              mean + (input.load(word, x, lower) - mean) * fade};
    }
  });
  line_fft<1>(v, t, shared + threadIdx.y * kLineShared);

  Complex* spectrum = scratch_point(tiles, blockIdx.y, t, row);
  UNROLL for (int j = 0; j < 16; j++) spectrum[u64(unsigned(tiles.y.size)) * (j * kLineThreads)] = v[j];
}
