// The spectrum of a windowed part of the frame, for view=spectrum and the modes that search it.
// Built once a LENGTH. blockIdx.y is the layer.
#include "line_fft.h"
#include "tables.h"
#include "texture.h"

constexpr int kRowsPerBlock = analyse_rows_y, kColumnsPerBlock = analyse_columns_x;
static_assert(analyse_rows_x == kLineThreads && analyse_columns_y == kLineThreads, "blocks do not suit the FFT");

KERNEL(analyse_rows, 80) {
  SHARED(Complex, shared, kRowsPerBlock * kLineShared);
  const int t = threadIdx.x, row = blockIdx.x * kRowsPerBlock + threadIdx.y;
  const int y = clamp(row, 0, p.input.height - 1);

  Complex v[16] = {};
  const unsigned first = blockIdx.y / 2, end = p.is_layered ? first + 1 : p.input.count;
  NO_UNROLL for (unsigned component = first; component < end; component++) {
    const Component input(p.input, component);
    const auto column = [&](int j) { return clamp(t + j * kLineThreads, 0, p.input.width - 1); };
    with_word_type(p.input, [&](auto word) {
      if (blockIdx.y % 2 == 0) {
        UNROLL for (int j = 0; j < 16; j++) v[j].re += input.load(word, column(j), y) - p.black;
        return;
      }
      UNROLL for (int j = 0; j < 16; j++) {
        const Texture texture(p.input, input, word, column(j), y);
        v[j].re = texture.laplacian / texture.roughness;
      }
    });
  }
  // The window is zero beyond the input's width.
  UNROLL for (int j = 0; j < 16; j++) v[j].re *= p.window_x[t + j * kLineThreads] * p.window_y[y];
  line_fft<1>(v, t, shared + threadIdx.y * kLineShared);

  if (row >= p.input.height) return;
  Complex* const line = p.rows + (blockIdx.y * p.input.height + row) * p.columns;
  UNROLL for (int j = 0; j < 16; j++) {
    if (t + j * kLineThreads < p.columns) line[t + j * kLineThreads] = v[j];
  }
}

KERNEL(analyse_columns, 80) {
  SHARED(Complex, shared, kColumnsPerBlock * kLineShared);
  const int t = threadIdx.y, x = blockIdx.x * kColumnsPerBlock + threadIdx.x;

  Complex v[16] = {};
  UNROLL for (int j = 0; j < 16; j++) {
    const int y = t + j * kLineThreads;
    if (y < p.input.height) v[j] = fetch(p.rows[(blockIdx.y * p.input.height + y) * p.columns + x]);
  }
  line_fft<kColumnsPerBlock>(v, t, shared + threadIdx.x);
  float* const column = p.power + (blockIdx.y * p.columns + x) * kLength;
  UNROLL for (int j = 0; j < 16; j++) column[t + j * kLineThreads] = power(v[j]);
}
