// Transforms the lines of a PSF or its spectrum by FFT. A block takes kLines of them.
#include "staged_fft.h"
#include "segment.h"

KERNEL(transform_lines, 80) {
  Cell* const line = line_of_block(p.fft.stages);
  const LinesParams& lines = p.lines;
  const unsigned first = block_number(p.fft.stages) * kLines;
  const auto position = [&](const Segment& segment, unsigned index) {
    const unsigned unwrapped = segment.first + index;
    return umin(unwrapped, unwrapped + lines.period);
  };
  clear_line(p.fft.stages, line);
  NO_UNROLL for (unsigned i = threadIdx.x; i < lines.given.count; i += blockDim.x) {
    Cell cell;
    UNROLL for (int l = 0; l < kLines; l++) cell.set(l, as_given(lines, load_given(lines, umin(first + l, lines.lines - 1), i)));
    store_cell(line + p.fft.samples[position(lines.given, i)], cell);
  }
  transform_line(p.fft.stages, false, line);
  NO_UNROLL for (unsigned i = threadIdx.x; i < lines.wanted.count; i += blockDim.x) {
    const Cell cell = load_cell(line + p.fft.bins[position(lines.wanted, i)]);
    UNROLL for (int l = 0; l < kLines; l++) {
      if (first + l < lines.lines) store_wanted(lines, first + l, i, cell[l]);
    }
  }
}
