// Transforms the lines of a PSF or its spectrum, where they have a tile's length. Built once a LENGTH.
#include "line_fft.h"
#include "segment.h"

constexpr int kLinesPerBlock = transform_lines_y;
static_assert(transform_lines_x == kLineThreads, "the block does not suit the FFT");

// Of the point at `position` in the line. It is past the segment's count if the segment lacks that point.
DEVICE unsigned index_in(const Segment& segment, unsigned position) {
  const unsigned index = position - segment.first;
  return umin(index, index - kLength);
}

KERNEL(transform_lines, 64) {
  SHARED(Complex, shared, kLinesPerBlock * kLineShared);
  const unsigned t = threadIdx.x, line = blockIdx.x * kLinesPerBlock + threadIdx.y;
  Complex v[16] = {};
  UNROLL for (int j = 0; j < 16; j++) {
    const unsigned index = index_in(p.given, t + j * kLineThreads);
    if (line < p.lines && index < p.given.count) v[j] = load_given(p, line, index);
  }
  UNROLL for (int j = 0; j < 16; j++) v[j] = as_given(p, v[j]);
  line_fft<1>(v, t, shared + threadIdx.y * kLineShared);
  UNROLL for (int j = 0; j < 16; j++) {
    const unsigned index = index_in(p.wanted, t + j * kLineThreads);
    if (line < p.lines && index < p.wanted.count) store_wanted(p, line, index, v[j]);
  }
}
