// The spectrum of a windowed part of the frame, for view=spectrum and autonotch. Built once a LENGTH.
#include "line_fft.h"
#include "tables.h"

constexpr int kRowsPerBlock = analyse_rows_y, kColumnsPerBlock = analyse_columns_x;
static_assert(analyse_rows_x == kLineThreads && analyse_columns_y == kLineThreads, "blocks do not suit the FFT");

KERNEL(analyse_rows, 80) {
  SHARED(Complex, shared, kRowsPerBlock * kLineShared);
  const int t = threadIdx.x, row = blockIdx.x * kRowsPerBlock + threadIdx.y;
  const int y = clamp(row, 0, p.input.height - 1);

  Complex v[16] = {};
  NO_UNROLL for (unsigned component = 0; component < p.input.count; component++) {
    const Component input(p.input, component);
    with_word_type(p.input, [&](auto word) {
      UNROLL for (int j = 0; j < 16; j++) {
        v[j].re += input.load(word, clamp(t + j * kLineThreads, 0, p.input.width - 1), y) - p.black;
      }
    });
  }
  // The window is zero beyond the input's width.
  UNROLL for (int j = 0; j < 16; j++) v[j].re *= p.window_x[t + j * kLineThreads] * p.window_y[y];
  line_fft<1>(v, t, shared + threadIdx.y * kLineShared);

  if (row >= p.input.height) return;
  UNROLL for (int j = 0; j < 16; j++) p.rows[row * kLength + t + j * kLineThreads] = v[j];
}

KERNEL(analyse_columns, 80) {
  SHARED(Complex, shared, kColumnsPerBlock * kLineShared);
  const int t = threadIdx.y, x = blockIdx.x * kColumnsPerBlock + threadIdx.x;

  Complex v[16] = {};
  UNROLL for (int j = 0; j < 16; j++) {
    const int y = t + j * kLineThreads;
    if (y < p.input.height) v[j] = fetch(p.rows[y * p.row_length + x]);
  }
  line_fft<kColumnsPerBlock>(v, t, shared + threadIdx.x);
  UNROLL for (int j = 0; j < 16; j++) p.power[x * kLength + t + j * kLineThreads] = power(v[j]);
}
