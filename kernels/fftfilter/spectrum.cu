// The spectrum of a windowed part of the frame, for view=spectrum and the modes that search it.
// blockIdx.y is the layer.
#include "staged_fft.h"
#include "texture.h"

// A block takes 2 kLines rows, as the real and imaginary parts of its lines.
KERNEL(analyse_rows, 80) {
  constexpr int kRows = 2 * kLines;
  Cell* const line = line_of_block(p.fft.stages);
  const int top = block_number(p.fft.stages) * kRows;
  const unsigned first = blockIdx.y / 2, end = p.is_layered ? first + 1 : p.input.count;

  NO_UNROLL for (int x = threadIdx.x; x < p.size; x += blockDim.x) {
    const int column = umin(x, p.input.width - 1);
    const auto row = [&](int r) { return umin(top + r, p.input.height - 1); };
    float levels[kRows] = {};
    NO_UNROLL for (unsigned component = first; component < end; component++) {
      const Component input(p.input, component);
      with_word_type(p.input, [&](auto word) {
        if (blockIdx.y % 2 == 0) {
          UNROLL for (int r = 0; r < kRows; r++) levels[r] += input.load(word, column, row(r)) - p.black;
          return;
        }
        UNROLL for (int r = 0; r < kRows; r++) {
          const Texture texture(p.input, input, word, column, row(r));
          levels[r] = texture.laplacian / texture.roughness;
        }
      });
    }
    // The window is zero beyond the input's width.
    UNROLL for (int r = 0; r < kRows; r++) levels[r] *= p.window_x[x] * p.window_y[row(r)];
    Cell cell;
    UNROLL for (int l = 0; l < kLines; l++) cell.set(l, {levels[2 * l], levels[2 * l + 1]});
    store_cell(line + p.fft.samples[x], cell);
  }
  transform_line(p.fft.stages, false, line);

  // A real row's spectrum is its own conjugate backwards, which tells the two in a line apart.
  NO_UNROLL for (unsigned k = threadIdx.x; k < p.columns; k += blockDim.x) {
    const Cell own = load_cell(line + p.fft.bins[k]), opposite = load_cell(line + p.fft.bins[k ? p.size - k : 0]);
    UNROLL for (int r = 0; r < kRows; r++) {
      const Complex a = own[r / 2], b = conjugate(opposite[r / 2]);
      if (top + r < p.input.height) put(p.rows[(blockIdx.y * p.input.height + top + r) * p.columns + k], (r % 2 ? times_minus_i(a - b) : a + b) * 0.5f);
    }
  }
}

// A block takes kLines columns.
KERNEL(analyse_columns, 80) {
  Cell* const line = line_of_block(p.fft.stages);
  const unsigned x = block_number(p.fft.stages) * kLines;
  struct Loaded {
    Cell cell;
    unsigned place;
  };
  const auto load = [&](unsigned y) {
    return Loaded{fetch_cell(p.rows + ((blockIdx.y * p.input.height + umin(y, p.input.height - 1)) * p.columns + x), 0), p.fft.samples[y]};
  };
  share_out(p.size, load, [&](unsigned y, const Loaded& loaded) { store_cell(line + loaded.place, y < p.input.height ? loaded.cell : Cell{}); });
  transform_line(p.fft.stages, false, line);
  share_out(p.size, [&](unsigned k) { return p.fft.bins[k]; }, [&](unsigned k, unsigned place) {
    const Cell cell = load_cell(line + place);
    UNROLL for (int l = 0; l < kLines; l++) p.power[(blockIdx.y * p.columns + x + l) * p.size + k] = power(cell[l]);
  });
}
