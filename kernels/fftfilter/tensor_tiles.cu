// The whole filter in one kernel, on tensor cores: a block takes a tile of 256 x 256 bytes from samples to samples
// without leaving shared memory.
//
// Rows n and n + 128 are the two parts of complex row n. The 128 complex rows are transformed at frequencies
// (k - 1/4) / 128, at which a move of 128 rows is exactly a factor of i. So this is the spectrum of the real tile, and the
// convolution wraps round with a change of sign, in margins that are thrown away anyway.
//
// Each transform has two stages. Across, x = 16 x1 + x2 and k = k1 + 16 k2. Down, n = 8 n1 + n2 and k = k1 + 16 k2.
// Warp n1 has the 8 rows n2 while it works across, and 4 cells of every row while it works down.
#include "quads.h"
#include "source.h"
#include "tensor_dft.h"
#include "tiling.h"

constexpr int kSide = TENSOR_TILE, kWarpRows = 8;
// In cells. A row lies in bank n1 + n2, which keeps both the loads and the stores of a column free of conflicts.
constexpr int kRowPitch = kSide / kLines + 1, kWarpPitch = kWarpRows * kRowPitch + 1, kTileCells = 16 * kWarpPitch;
static_assert(filter_tensor_tiles_x == 16 * 32 && kTileCells * sizeof(Cell) + kSide * sizeof(Source::Row) == TENSOR_TILE_BYTES, "the launch does not suit the tile");

// At these scales the matrices lose least in their rounding to fp16. The twiddles make up for them, and divide
// by the tile's size on the way to the spectrum, so that nothing overflows.
constexpr double kPlain = 1905 / 8192.0, kShifted = 1881 / 8192.0;

struct Forward {
  COMPILE_TIME Complex operator()(int x1, int k1) const { return root_of_unity(x1 * k1, 16); }
};
struct Inverse {
  COMPILE_TIME Complex operator()(int k, int x) const { return root_of_unity(-k * x, 16); }
};
struct ForwardDown {
  COMPILE_TIME Complex operator()(int n1, int k1) const { return root_of_unity(n1 * (4 * k1 - 1), 64); }
};
// By the sign of the odd points alone, the rows from n1 = 8 on come out an eighth of a turn ahead.
struct InverseDown {
  COMPILE_TIME Complex operator()(int k1, int n1) const { return root_of_unity(-n1 * (4 * k1 - 1), 64); }
};
// i is 4 half + j, for k1 = quad + 8 half and x2 = 4 member + j.
struct TurnAcross {
  COMPILE_TIME Complex operator()(int quad, int member, int i) const { return root_of_unity((quad + i / 4 * 8) * (4 * member + i % 4), 256); }
};
// i is 4 half + j, for x2 = quad + 8 half and k1 at j in twos. It also takes back the eighths of a turn.
struct TurnBackAcross {
  int eighths;
  COMPILE_TIME Complex operator()(int quad, int member, int i) const {
    return root_of_unity(32 * eighths - (quad + i / 4 * 8) * point_of(kInTwos, member, i % 4), 256);
  }
};
// i is 2 half + next, for k1 = quad + 8 half and n2 = 2 member + next.
struct TurnDown {
  COMPILE_TIME Complex operator()(int quad, int member, int i) const { return root_of_unity((2 * member + i % 2) * (4 * (quad + i / 2 * 8) - 1), 512); }
};
// For n2 = quad, and k1 at i in twos.
struct TurnBackDown {
  COMPILE_TIME Complex operator()(int quad, int member, int i) const { return root_of_unity(-quad * (4 * point_of(kInTwos, member, i) - 1), 512); }
};

DEVICE_TABLE WarpTable<3> kForward = dft16_matrices(kInFours, kPlain, Forward()), kInverse = dft16_matrices(kInTwos, kPlain, Inverse());
DEVICE_TABLE WarpTable<3> kForwardDown = dft16_matrices(kInTwos, kShifted, ForwardDown());
DEVICE_TABLE WarpTable<3> kInverseDown = dft16_matrices(kInTwos, kShifted, InverseDown());
DEVICE_TABLE WarpTable<2> kEights = dft8_matrices(kPlain);
DEVICE_TABLE WarpTwiddles<8> kTurnAcross(1 / (256 * kPlain * kPlain), TurnAcross());
DEVICE_TABLE WarpTwiddles<8> kTurnBackAcross[2] = {{1 / (kPlain * kPlain), TurnBackAcross{0}}, {1 / (kPlain * kPlain), TurnBackAcross{1}}};
DEVICE_TABLE WarpTwiddles<4> kTurnDown(1 / (128 * kPlain * kShifted), TurnDown());
DEVICE_TABLE WarpTwiddles<4> kTurnBackDown(1 / (kPlain * kShifted), TurnBackDown());

// Before and after the transforms, a complex row's place holds its two rows of bytes. `r` is 2 n2 + the part.
// The gap in the middle of each spreads a warp's words over the banks.
DEVICE u8* byte_at(Cell* rows, int r, unsigned x) {
  return reinterpret_cast<u8*>(rows + unsigned(r) / 2 * kRowPitch) + unsigned(r) % 2 * (kSide + 32) + x + x / 128 * 32;
}

DEVICE int row_in_tile(int r) { return own_thread() / 32 * kWarpRows + r / 2 + r % 2 * (kSide / 2); }

// The cell of a row's spectrum whose word 2 a + b is frequency k1 = low + 8 a, k2 = high + 8 b. The rotation lets
// a warp reach them without conflicts, whichever of the two is its quad.
DEVICE unsigned spectrum_cell(unsigned low, unsigned high) { return 8 * high + (low + high) % 8; }

// A warp's share of a tile, on its way in. Lanes take neighbouring words or samples of a row, here and in store_tile.
struct Arrival {
  static constexpr int kRows = 2 * kWarpRows;
  // In shared memory, so that each row is found by only one lane.
  Source::Row* const starts;
  u32 words[2][kRows];

  // The columns that can come as words: `count` from `first` on. Those beyond them first get the last such word.
  struct Inside {
    int left, first, count;

    DEVICE Inside(const TileParams& p, const Tiles<1>& tile)
        : left(tile.left), first(clamp(-left, 0, kSide)), count((clamp(p.input.width - left, 0, kSide) - first) & ~3) {}
    DEVICE unsigned column(unsigned half) const { return left + first + umin(128 * half + own_thread() % 32 * 4 - first, count - 4); }
  };

  // Samples that lie together need no work as they come, so they can be asked for while the last tile is finished.
  DEVICE void start(const TileParams& p, const Tiles<1>& tile) {
    const Source source(p.input, p.border, tile.component);
    if (own_thread() % 32 < kRows) starts[own_thread() % 32] = source.start_of(source.row(tile.top + row_in_tile(own_thread() % 32)));
    warp_barrier();
    const Inside inside(p, tile);
    if (inside.count == 0 || !has_words(source)) return;
    UNROLL for (int i = 0; i < 2 * kRows; i++) words[i % 2][i / 2] = fetch_word(reinterpret_cast<u32*>(starts[i / 2].inside + inside.column(i % 2)));
  }

  DEVICE void finish(const TileParams& p, const Tiles<1>& tile, Cell* rows) {
    const Source source(p.input, p.border, tile.component);
    const Inside inside(p, tile);
    const unsigned lane = own_thread() % 32;
    const auto place = [&](unsigned half, const u32 (&words)[kRows]) {
      UNROLL for (int r = 0; r < kRows; r++) *reinterpret_cast<u32*>(byte_at(rows, r, 128 * half) + 4 * lane) = words[r];
    };
    const auto load_words = [&](auto load_quad, auto pixel_bytes) {
      if (pixel_bytes.value == 1) return place(0, words[0]), place(1, words[1]);
      NO_UNROLL for (unsigned half = 0; half < 2; half++) {
        UNROLL for (int r = 0; r < kRows; r++) words[0][r] = load_quad(stepped(starts[r].inside, pixel_bytes.value, inside.column(half)));
        place(half, words[0]);
      }
    };
    const int count = inside.count && with_quad_loader(source, load_words) ? inside.count : 0;
    warp_barrier();

    NO_UNROLL for (int other = lane; other < kSide - count; other += 32) {
      const int x = other < inside.first ? other : other + count, column = source.column(tile.left + x);
      UNROLL for (int r = 0; r < kRows; r++) words[0][r] = fetch_byte(source.at(starts[r], column));
      UNROLL for (int r = 0; r < kRows; r++) *byte_at(rows, r, x) = words[0][r];
    }
  }
};

DEVICE void store_tile(const TileParams& p, const Tiles<1>& tile, Cell* rows) {
  const Component output(p.output, tile.component);
  const unsigned lane = own_thread() % 32, kept_rows = umin(p.y.kept, p.output.height - (tile.top + p.y.margin));
  const auto store = [&](auto word, int x) {
    u8* const first = output.address(tile.left + x, tile.top + row_in_tile(0));
    UNROLL for (int r = 0; r < 2 * kWarpRows; r++) {
      using Word = decltype(word);
      Word* const target = reinterpret_cast<Word*>(stepped(first, output.stride, row_in_tile(r) - row_in_tile(0)));
      store_if(unsigned(row_in_tile(r) - p.y.margin) < kept_rows, target, *reinterpret_cast<Word*>(byte_at(rows, r, x)));
    }
  };
  const int end = umin(p.x.margin + p.x.kept, p.output.width - tile.left), end_of_words = has_words(output) ? end & ~3 : p.x.margin;
  NO_UNROLL for (int x = p.x.margin + 4 * lane; x < end_of_words; x += 4 * 32) store(u32(), x);
  NO_UNROLL for (int x = end_of_words + lane; x < end; x += 32) store(u8(), x);
}

// Two rows at a time, so that a lane can read words: the quads take the two in turn, and 4 values of x2 each.
DEVICE void transform_across(Cell* rows) {
  const unsigned quad = own_thread() % 32 / 4, member = own_thread() % 4;
  const Fragments<3> matrices = kForward.own();
  Complex twiddles[8];
  kTurnAcross.load(twiddles);
  warp_barrier();

  NO_UNROLL for (int row = 0; row < kWarpRows; row += 2) {
    u32 samples[4][4], turned[2][2][4];
    UNROLL for (int i = 0; i < 4; i++) {
      const auto word = [&](int part) {
        return *reinterpret_cast<u32*>(byte_at(rows + quad % 2 * kRowPitch, 2 * row + part, 64 * member) + 16 * i + quad / 2 * 4);
      };
      u32 points[4];
      points_of_quads(word(0), word(1), points);
      UNROLL for (int j = 0; j < 4; j++) samples[j][i] = points[j];
    }
    warp_barrier();
    // The first stage, over x1, leaves a member with 4 values of x2 for each of the rows.
    UNROLL for (int j = 0; j < 4; j++) {
      Complex results[2][2];
      dft16(matrices, samples[j], results);
      UNROLL for (int i = 0; i < 4; i++) turned[i % 2][i / 2][j] = pack(results[i / 2][i % 2] * twiddles[i / 2 * 4 + j]);
    }
    UNROLL for (int next_row = 0; next_row < 2; next_row++) {
      Cell cells[2];
      UNROLL for (int half = 0; half < 2; half++) {
        Complex results[2][2];
        dft16(matrices, turned[next_row][half], results);
        UNROLL for (int i = 0; i < 4; i++) cells[i % 2].set(2 * half + i / 2, results[i / 2][i % 2]);
      }
      UNROLL for (int next = 0; next < 2; next++) {
        store_cell(rows + (row + next_row) * kRowPitch + spectrum_cell(2 * member + next, quad), cells[next]);
      }
    }
  }
}

// One gain for each line of a cell, as fill_response lays them out.
template <bool IsComplex>
struct Gains {
  Cell cell;

  DEVICE Gains() {}
  DEVICE Gains(const u32* table, unsigned index) {
    if (IsComplex) {
      cell = fetch_cell(table, index);
    } else {
      u32 half_a_cell[2];
      fetch_words(table + 2 * index, half_a_cell);
      cell = {{half_a_cell[0], half_a_cell[1]}};
    }
  }

  DEVICE Complex times(int line, Complex point) const {
    return IsComplex ? point * cell[line] : point * (line % 2 ? cell[line / 2].im : cell[line / 2].re);
  }
};

// Gain 32 i + lane of a column is for k1 = quad + 8 (i / 2) and k2 = 2 member + i % 2.
template <bool IsComplex>
DEVICE void filter_down(const TileParams& p, Cell* tile) {
  const unsigned lane = own_thread() % 32, quad = lane / 4, member = lane % 4;
  const Fragments<3> forward = kForwardDown.own(), inverse = kInverseDown.own();
  const Fragments<2> eights = kEights.own();
  Complex twiddles[4], twiddles_back[4];
  kTurnDown.load(twiddles), kTurnBackDown.load(twiddles_back);
  const unsigned first_column = own_thread() / 32 * 4;
  Gains<IsComplex> gains[4];
  const auto fetch_gains = [&](unsigned column) {
    UNROLL for (int i = 0; i < 4; i++) gains[i] = {p.gains, (column * 4 + i) * 32 + lane};
  };
  fetch_gains(first_column);
  barrier();

  NO_UNROLL for (unsigned column = first_column; column < first_column + 4; column++) {
    Cell cells[4];
    UNROLL for (int i = 0; i < 4; i++) cells[i] = load_cell(tile + column + point_of(kInTwos, member, i) * kWarpPitch + quad * kRowPitch);
    warp_barrier();
    // Each step is made for all the lines before the next, so that none waits for its own last product.
    u32 squares[kLines][2][2];
    Complex results[2][2];
    UNROLL for (int l = 0; l < kLines; l++) {
      dft16(forward, {cells[0].word[l], cells[1].word[l], cells[2].word[l], cells[3].word[l]}, results);
      UNROLL for (int i = 0; i < 4; i++) squares[l][i / 2][i % 2] = pack(results[i / 2][i % 2] * twiddles[i]);
    }
    UNROLL for (int l = 0; l < kLines; l++) {
      dft8_in_place(eights, squares[l], results);
      UNROLL for (int i = 0; i < 4; i++) squares[l][i / 2][i % 2] = pack(gains[i].times(l, results[i / 2][i % 2]));
    }
    fetch_gains(umin(column + 1, first_column + 3));
    u32 points[kLines][4];
    UNROLL for (int l = 0; l < kLines; l++) {
      UNROLL for (int half = 0; half < 2; half++) inverse_dft8(eights, squares[l][half], results[half]);
      UNROLL for (int i = 0; i < 4; i++) points[l][i] = pack(results[i / 2][i % 2] * twiddles_back[i]);
    }
    UNROLL for (int l = 0; l < kLines; l++) {
      dft16(inverse, points[l], results);
      UNROLL for (int i = 0; i < 4; i++) cells[i].set(l, results[i / 2][i % 2]);
    }
    UNROLL for (int i = 0; i < 4; i++) store_cell(tile + column + (quad + i / 2 * 8) * kWarpPitch + (2 * member + i % 2) * kRowPitch, cells[i]);
  }
}

// Calls `meanwhile` once its own loads are on their way.
template <class Meanwhile>
DEVICE void invert_across(Cell* rows, float bias, Meanwhile meanwhile) {
  const unsigned quad = own_thread() % 32 / 4, member = own_thread() % 4;
  const Fragments<3> matrices = kInverse.own();
  Complex twiddles[8];
  kTurnBackAcross[own_thread() / 256].load(twiddles);
  meanwhile();
  barrier();

  NO_UNROLL for (int pair = 0; pair < kWarpRows / 2; pair++, rows += 2 * kRowPitch) {
    Cell cells[2][2];
    UNROLL for (int i = 0; i < 4; i++) cells[i / 2][i % 2] = load_cell(rows + i / 2 * kRowPitch + spectrum_cell(quad, 2 * member + i % 2));
    warp_barrier();
    u32 turned[2][2][4];
    Complex results[2][2];
    UNROLL for (int i = 0; i < 4; i++) {
      const int row = i / 2, half = i % 2;
      const u32 *first = cells[row][0].word + 2 * half, *second = cells[row][1].word + 2 * half;
      dft16(matrices, {first[0], second[0], first[1], second[1]}, results);
      UNROLL for (int j = 0; j < 4; j++) turned[row][j / 2][2 * half + j % 2] = pack(results[j / 2][j % 2] * twiddles[j / 2 * 4 + 2 * half + j % 2]);
    }
    UNROLL for (int i = 0; i < 4; i++) {
      const int row = i / 2, half = i % 2;
      dft16(matrices, turned[row][half], results, kWholeNumbers + bias);
      UNROLL for (int j = 0; j < 4; j++) {
        const Complex(&two)[2] = results[j / 2];
        const u32 levels = j % 2 ? saturated(two[0].im, two[1].im) : saturated(two[0].re, two[1].re);
        *reinterpret_cast<u16*>(byte_at(rows, 2 * row + j % 2, j / 2 * 128) + 16 * quad + 8 * half + 2 * member) = permute(levels, 0, 0x0020);
      }
    }
  }
  warp_barrier();
}

// The blocks take the launch's tiles in turn.
KERNEL(filter_tensor_tiles, 128) {
  Cell *const cells = dynamic_shared<Cell>(), *const rows = cells + own_thread() / 32 * kWarpPitch;
  Source::Row* const starts = reinterpret_cast<Source::Row*>(cells + kTileCells) + own_thread() / 32 * Arrival::kRows;
  Arrival arrival = {starts};
  arrival.start(p, Tiles<1>(p, blockIdx.x));
  NO_UNROLL for (unsigned index = blockIdx.x; index < p.count; index += gridDim.x) {
    arrival.finish(p, Tiles<1>(p, opaque(index)), rows);
    transform_across(rows);
    if (p.is_complex) filter_down<true>(p, cells);
    else filter_down<false>(p, cells);
    // Tells the optimiser that no register need be kept for the last tile's words.
    UNROLL for (int i = 0; i < 2 * Arrival::kRows; i++) arrival.words[i % 2][i / 2] = 0;
    const Tiles<1> tile(p, opaque(index));
    invert_across(rows, level_of(p.bias, tile.component) + kMiddleLevel * p.gain_at_zero, [&] {
      if (index + gridDim.x < p.count) arrival.start(p, Tiles<1>(p, index + gridDim.x));
    });
    store_tile(p, tile, rows);
    warp_barrier();
  }
}
