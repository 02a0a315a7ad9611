// The whole filter in one kernel, for responses of short reach: a block takes a pair of 64 x 64
// tiles from samples to samples without leaving shared memory.
//
// 256 threads hold 16 points each. The 2-D transform is radix 16 down, radix 4 x 4 down and
// across, then radix 16 across; the inverse retraces those steps.
#include "dft.h"
#include "tiling.h"

constexpr int kTile = SMALL_TILE;
static_assert(16 * filter_small_tiles_x == kTile * kTile, "a thread holds 16 points");
// The odd pitch keeps the steps across free of bank conflicts.
constexpr int kTilePitch = kTile + 1;

DEVICE_TABLE Twiddles<kTile, 4, 16> kTileTwiddles{};

// v[j] comes from row `row` + 4 j of `column`.
DEVICE void load_tiles(const TileParams& p, const TilePair& pair, int column, int row, Complex (&v)[16]) {
  const Component input(p.input, pair.component);
  const unsigned x = mirror(pair.left + column, p.input.width);
  const int upper = pair.top + row, lower = upper + p.y.kept;
  with_word_type(p.input, [&](auto word) {
    if (pair.top >= 0 && pair.top + p.y.kept + kTile <= p.input.height) {
      const u8 *upper_first = input.address(x, upper), *lower_first = input.address(x, lower);
      UNROLL for (int j = 0; j < 16; j++) {
        const u64 offset = u64(input.stride) * (4 * j);
        v[j] = {float(input.load(word, upper_first + offset)), float(input.load(word, lower_first + offset))};
      }
    } else {
      MirroredWalk upper_y(upper, 4, p.input.height), lower_y(lower, 4, p.input.height);
      UNROLL for (int j = 0; j < 16; j++) {
        v[j] = {float(input.load(word, x, upper_y.next())), float(input.load(word, x, lower_y.next()))};
      }
    }
  });
}

DEVICE void store_tiles(const TileParams& p, const TilePair& pair, int column, int row, Complex (&v)[16]) {
  const int x = pair.left + column;
  if (!is_kept(p.x, column) || x >= p.output.width) return;
  const Component output(p.output, pair.component);
  const float bias = level_of(p.bias, pair.component);
  const int rows_left = p.output.height - (pair.top + p.y.margin);
  const unsigned upper_rows = clamp(rows_left, 0, p.y.kept);
  const unsigned lower_rows = clamp(rows_left - p.y.kept, 0, p.y.kept);
  u8 *upper = output.address(x, pair.top + row), *lower = output.address(x, pair.top + row + p.y.kept);
  with_word_type(p.output, [&](auto word) {
    UNROLL for (int j = 0; j < 16; j++) {
      const unsigned kept_row = row + 4 * j - p.y.margin;
      const u64 offset = u64(output.stride) * (4 * j);
      output.store(word, upper + offset, v[j].re + bias, kept_row < upper_rows);
      output.store(word, lower + offset, v[j].im + bias, kept_row < lower_rows);
    }
  });
}

// In place on the 4 x 4 points that lie 16 apart from `corner`.
template <bool Forward>
DEVICE void middle_step(Complex* corner, unsigned column) {
  Complex rows[4][4], twiddle[4];
  UNROLL for (int x = 1; x < 4; x++) twiddle[x] = fetch(kTileTwiddles.at[x][column]);
  UNROLL for (int x = 0; x < 4; x++) {
    Complex down[4];
    UNROLL for (int y = 0; y < 4; y++) down[y] = fetch(corner[16 * (y * kTilePitch + x)]);
    dft(down);
    UNROLL for (int y = 0; y < 4; y++) rows[y][x] = !Forward && x ? down[y] * twiddle[x] : down[y];
  }
  UNROLL for (int y = 0; y < 4; y++) {
    dft(rows[y]);
    UNROLL for (int x = 0; x < 4; x++) {
      corner[16 * (y * kTilePitch + x)] = Forward && x ? rows[y][x] * twiddle[x] : rows[y][x];
    }
  }
}

KERNEL(filter_small_tiles, 64) {
  SHARED(Complex, tile, kTile * kTilePitch);
  const TilePair pair(p, blockIdx.x);
  const unsigned line = threadIdx.x % kTile, quarter = threadIdx.x / kTile;
  Complex* const down = tile + 16 * quarter * kTilePitch + line;
  Complex* const across = tile + line * kTilePitch + 16 * quarter;
  Complex* const corner = tile + threadIdx.x / 16 * kTilePitch + threadIdx.x % 16;

  Complex v[16];
  load_tiles(p, pair, line, quarter, v);
  dft(v);
  const Complex* twiddle = kTileTwiddles.at[quarter];
  UNROLL for (int k = 0; k < 16; k++) down[k * kTilePitch] = k ? v[k] * fetch(twiddle[k]) : v[k];
  barrier();
  middle_step<true>(corner, threadIdx.x % 16);
  barrier();

  UNROLL for (int k = 0; k < 16; k++) v[k] = fetch(across[k]);
  dft(v);
  multiply_by_gains(p, v, quarter * kTile + line, 4 * kTile);
  swap_parts(v);
  dft(v);
  UNROLL for (int k = 0; k < 16; k++) across[k] = v[k];

  barrier();
  middle_step<false>(corner, opaque(threadIdx.x % 16));
  barrier();
  twiddle = kTileTwiddles.at[opaque(quarter)];
  UNROLL for (int k = 0; k < 16; k++) v[k] = k ? fetch(down[k * kTilePitch]) * fetch(twiddle[k]) : fetch(*down);
  dft(v);
  swap_parts(v);
  store_tiles(p, pair, line, quarter, v);
}
