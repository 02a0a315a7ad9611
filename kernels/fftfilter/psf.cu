// With psf_fft.cu, fills the table of a PSF or of its inverse, so that it can change on every frame.
// src/elements/fftfilter/filter/plan/inverse.rs explains the inverse, and makes it for the CPU.
#include "segment.h"

// exp(-2 pi i turns) for up to half a turn either way. The GPU's own sine is ten times coarser, which
// deconvolution would amplify.
DEVICE Complex rotation(float turns) {
  const int quarters = nearest_integer(4 * turns);
  const float angle = -6.283185307f * (turns - 0.25f * quarters), square = angle * angle;
  float cosine = 1, sine = 1;
  UNROLL for (int order = 10; order > 0; order -= 2) {
    cosine = 1 - cosine * square * (1.0f / (order * (order - 1)));
    sine = 1 - sine * square * (1.0f / (order * (order + 1)));
  }
  const Complex rest = {cosine, sine * angle}, odd = quarters & 1 ? times_minus_i(rest) : rest;
  return quarters & 2 ? odd * -1.0f : odd;
}

// The same for `count` steps of a turn that has `period`. The remainder is taken exactly.
DEVICE Complex rotation(int count, int period) {
  const float share = reciprocal(float(period));
  return rotation(float(count - nearest_integer(count * share) * period) / period);
}

// The Nyquist frequency is the negative one, as in inverse.rs.
DEVICE int signed_bin(unsigned index, unsigned period) { return 2 * index >= period ? index - period : index; }

// By Horner's rule, in runs that are short enough to keep its rounding errors small.
DEVICE Complex line_at(const LinesParams& p, unsigned line, int bin) {
  constexpr unsigned kRun = 16;
  const int period = p.period * p.step;
  const Complex next = rotation(bin, period);
  Complex sum = {};
  NO_UNROLL for (unsigned start = 0; start < p.given.count; start += kRun) {
    Complex run = {};
    for (unsigned index = umin(start + kRun, p.given.count); index-- > start;) {
      run = run * next + as_given(p, load_given(p, line, index));
    }
    sum = sum + run * rotation(bin * (p.given.first + int(start)), period);
  }
  return sum;
}

// The transform as a plain sum, for any period and step. A thread takes one frequency, and blockIdx.y is the line.
KERNEL(sum_lines, 64) {
  const unsigned index = blockIdx.x * sum_lines_x + threadIdx.x, line = blockIdx.y;
  if (index >= p.period) return;
  const int bin = signed_bin(index, p.period);
  Complex sum = line_at(p, line, bin);
  if (p.averages_nyquist && 2 * index == p.period) sum = (sum + line_at(p, line, -bin)) * 0.5f;
  store_wanted(p, line, index, sum);
}

// 2 - 2 cos would cancel at low frequencies.
DEVICE float laplacian(float frequency) {
  const float sine = rotation(0.5f * frequency).im;
  return 4 * sine * sine;
}

// blockIdx.y is the column.
KERNEL(invert_psf, 64) {
  const unsigned x = blockIdx.y, y = blockIdx.x * invert_psf_x + threadIdx.x;
  if (y >= p.period_y) return;
  Complex& entry = p.spectrum[x * p.period_y + y];
  const Complex psf = fetch(entry);
  const float both = laplacian(signed_bin(x, p.period_x) * p.bin_x) + laplacian(signed_bin(y, p.period_y) * p.bin_y);
  entry = conjugate(psf) * (1 / (power(psf) + p.balance * (both * both + p.doubt * max(1 - power(psf), 0.0f))));
}

DEVICE float fade(int index, int reach) {
  const float cosine = rotation(0.25f * max(2 * abs(float(index - reach)) / reach - 1, 0.0f)).re;
  return cosine * cosine;
}

// Of `term` over all indices below `count`, in an order that never changes. The whole block must call this.
template <class Term>
DEVICE float block_sum(int count, float* shared, Term term) {
  constexpr int kThreads = fade_taps_x;
  static_assert(sum_faded_rows_x == kThreads, "both kernels sum");
  float sum = 0;
  for (int index = threadIdx.x; index < count; index += kThreads) sum += term(index);
  barrier();
  shared[threadIdx.x] = sum;
  barrier();
  float sums[8] = {};
  UNROLL for (int t = 0; t < kThreads; t++) sums[t % 8] += shared[t];
  return (sums[0] + sums[1] + (sums[2] + sums[3])) + (sums[4] + sums[5] + (sums[6] + sums[7]));
}

// blockIdx.x is the row, here and below.
KERNEL(sum_faded_rows, 64) {
  SHARED(float, shared, sum_faded_rows_x);
  const int width = 2 * p.reach_x + 1, y = blockIdx.x;
  const float sum = block_sum(width, shared, [&](int x) { return p.taps[y * width + x] * fade(x, p.reach_x); });
  if (threadIdx.x == 0) p.sums[y] = sum * fade(y, p.reach_y);
}

KERNEL(fade_taps, 64) {
  SHARED(float, shared, fade_taps_x);
  const int width = 2 * p.reach_x + 1, height = 2 * p.reach_y + 1, y = blockIdx.x;
  const float kept = block_sum(height, shared, [&](int row) { return p.sums[row]; });
  const float across = block_sum(width, shared, [&](int x) { return fade(x, p.reach_x); });
  const float down = block_sum(height, shared, [&](int row) { return fade(row, p.reach_y); });
  const float spread = (1 - kept) / (across * down), row_share = fade(y, p.reach_y);
  for (int x = threadIdx.x; x < width; x += fade_taps_x) {
    p.taps[y * width + x] = (p.taps[y * width + x] + spread) * fade(x, p.reach_x) * row_share;
  }
}
