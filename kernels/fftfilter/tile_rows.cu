// First and last kernel for large tiles: samples to row spectra, and back. Built once a LENGTH.
// blockIdx.x counts rows of the tile and blockIdx.y pairs of tiles.
#include "line_fft.h"
#include "source.h"
#include "tiling.h"

constexpr int kRowsPerBlock = transform_rows_y;
static_assert(transform_rows_x == kLineThreads && invert_rows_y == kRowsPerBlock, "blocks do not suit the FFT");
static_assert(SLICES == 16, "a thread has one point in each slice");

// Calls `visit` with each j that is a slice to filter, and the place of thread t's point there.
template <class Visit>
DEVICE void visit_spectrum(const TileParams& p, unsigned t, unsigned row, Visit visit) {
  Complex* const first = scratch_point(p, blockIdx.y, t, row);
  unsigned place = 0;
  UNROLL for (int j = 0; j < 16; j++) {
    if (has_slice(p.slices, j)) visit(j, *stepped(first, p.y.size * kLineThreads * sizeof(Complex), place));
    place += has_slice(p.slices, j);
  }
}

template <class Word>
DEVICE Complex load_two(const Component& input, Word word, const u8* upper, const u8* lower, unsigned x) {
  const auto level = [&](const u8* row) { return float(input.load(word, stepped(row, input.pixel_bytes, x))); };
  return {level(upper), level(lower)};
}

KERNEL(transform_rows, 64) {
  SHARED(Complex, shared, kRowsPerBlock * kLineShared);
  const unsigned t = threadIdx.x, row = blockIdx.x * kRowsPerBlock + threadIdx.y;
  const TilePair pair(p, blockIdx.y);
  const Source input(p.input, p.border, pair.component);
  const Source::Row upper = input.start_of(input.row(pair.top + row)), lower = input.start_of(input.row(pair.top + row + p.y.kept));

  Complex v[16];
  with_word_type(p.input, [&](auto word) {
    MirroredWalk walk(p.border.x + pair.left + t, kLineThreads, p.input.width + 2 * p.border.x);
    if (p.border.x == 0) {
      UNROLL for (int j = 0; j < 16; j++) v[j] = load_two(input, word, upper.inside, lower.inside, walk.next());
      return;
    }
    // Like the border, a picture that has one holds no level that the format lacks.
    const auto level = [&](const Source::Row& row, int x) { return min(float(input.load(word, input.at(row, x))), input.maximum); };
    UNROLL for (int j = 0; j < 16; j++) {
      const int x = walk.next() - p.border.x;
      v[j] = {level(upper, x), level(lower, x)};
    }
  });
  line_fft<1>(v, t, shared + threadIdx.y * kLineShared);
  visit_spectrum(p, t, row, [&](int j, Complex& point) { point = v[j]; });
}

// Runs over the kept rows only.
KERNEL(invert_rows, 64) {
  SHARED(Complex, shared, kRowsPerBlock * kLineShared);
  const TilePair pair(p, blockIdx.y);
  const int t = threadIdx.x, kept_row = blockIdx.x * kRowsPerBlock + threadIdx.y;
  // Spare threads of the last block repeat a row, since all must reach the barriers.
  const int row = p.y.margin + clamp(kept_row, 0, p.y.kept - 1);

  Complex v[16] = {};
  visit_spectrum(p, t, row, [&](int j, const Complex& point) { v[j] = fetch(point); });
  // Zero frequency adds to every sample.
  const float bias = t == 0 ? level_of(p.bias, pair.component) : 0;
  v[0] = v[0] + Complex{bias, bias};
  line_inverse_fft<1>(v, t, shared + threadIdx.y * kLineShared);

  const int upper = pair.top + row, lower = upper + p.y.kept;
  if (kept_row >= p.y.kept || upper >= p.output.height) return;
  const Component input(p.input, pair.component), output(p.output, pair.component);
  const unsigned columns = clamp(p.output.width - (pair.left + p.x.margin), 0, p.x.kept);
  u8 *upper_first = output.address(pair.left + t, upper), *lower_first = output.address(pair.left + t, lower);
  with_word_type(p.output, [&](auto word) {
    const auto store = [&](int j, Complex levels) {
      const bool is_wanted = unsigned(t + j * kLineThreads - p.x.margin) < columns;
      output.store(word, stepped(upper_first, output.pixel_bytes, j * kLineThreads), levels.re, is_wanted);
      output.store(word, stepped(lower_first, output.pixel_bytes, j * kLineThreads), levels.im, is_wanted && lower < p.output.height);
    };
    if (p.slices.own == 0) {
      UNROLL for (int j = 0; j < 16; j++) store(j, v[j]);
      return;
    }
    const u8 *upper_input = input.address(0, upper), *lower_input = input.address(0, umin(lower, p.input.height - 1));
    // Half at a time, for want of registers. A sample that is not wanted may come from anywhere in its row.
    UNROLL for (int half = 0; half < 16; half += 8) {
      Complex samples[8];
      UNROLL for (int j = 0; j < 8; j++) {
        const unsigned x = umin(pair.left + t + (half + j) * kLineThreads, p.input.width - 1);
        samples[j] = load_two(input, word, upper_input, lower_input, x);
      }
      UNROLL for (int j = 0; j < 8; j++) store(half + j, v[half + j] + samples[j] * p.slices.own);
    }
  });
}
