// The exact filter at any size, in three kernels: rows, columns with the multiply, and rows again. They make the cosine
// transform of cosine_pairs.h. blockIdx.y counts components.
//
// Between the kernels, a pair of the spectrum's columns is one complex column, and only the pairs that the response
// changes are kept. A *strip* of kLines pairs is the column kernel's line. A *group* of kLines rows, evenly spread, is
// one part of a row kernel's. The scratch holds a cell for each term, strip, group and pair of the strip, in that
// order, with a point for each row of the group.
#include "cosine_pairs.h"
#include "quads.h"
#include "staged_fft.h"

constexpr int kRegisters = ON_TENSOR_CORES ? 128 : 80;
// The loads of cells that a thread has on their way at once.
constexpr int kCellsTogether = 8;

DEVICE Cell* strip_of(const WholeFrameParams& p, unsigned term, unsigned strip) {
  return reinterpret_cast<Cell*>(&p.scratch[0]) + ((blockIdx.y * p.terms + term) * p.strips + strip) * p.strip_cells;
}

DEVICE Cell* cell_of(const WholeFrameParams& p, Cell* first, unsigned pair) {
  return stepped(first, sizeof(Cell), pair / kLines * p.strip_cells + pair % kLines);
}

// Where a pair's two frequencies lie in the line.
struct PairPlace {
  u32 cells;
  Complex shift;

  DEVICE PairPlace() {}
  DEVICE PairPlace(const Axis& axis, unsigned index) : cells(fetch_word(axis.pairs + index)), shift(fetch_point(axis.shifts + index)) {}
  DEVICE unsigned low() const { return cells & 0xffff; }
  DEVICE unsigned high() const { return cells >> 16; }
};

// The cells of `Count` samples in a row, or of a group's rows.
template <int Count>
struct Places {
  u32 words[Count / 2];

  DEVICE Places() {}
  DEVICE Places(const u16* table, unsigned index) { fetch_words(reinterpret_cast<const u32*>(table) + index * (Count / 2), words); }
  DEVICE unsigned operator[](int i) const { return i % 2 ? words[i / 2] >> 16 : words[i / 2] & 0xffff; }
};

// The rows of `Groups` groups from `first` on, which take turns. The last row stands in for those past it.
template <int Groups>
struct Rows {
  static constexpr int kCount = Groups * kLines;
  unsigned y[kCount];
  bool exists[kCount];

  DEVICE Rows(const WholeFrameParams& p, unsigned first) {
    UNROLL for (int r = 0; r < kCount; r++) {
      const unsigned row = first + r % Groups + r / Groups * p.groups;
      exists[r] = row < p.input.height, y[r] = umin(row, p.input.height - 1);
    }
  }
};

template <class Body>
DEVICE void with_sample_type(const Components& components, Body body) {
  if (ON_TENSOR_CORES) body(u8());
  else with_word_type(components, body);
}

#if ON_TENSOR_CORES
// Returns how many columns it has loaded.
DEVICE unsigned load_quads(const WholeFrameParams& p, const Component& input, const Rows<2>& rows, Cell* line) {
  const unsigned quads = p.input.width / 4;
  struct Loaded {
    Places<4> places;
    u32 words[2 * kLines];
  };
  const auto load_with = [&](auto load_quad, auto pixel_bytes) {
    const auto load = [&](unsigned i) {
      Loaded loaded = {{p.x.given, i}};
      UNROLL for (int r = 0; r < 2 * kLines; r++) loaded.words[r] = load_quad(stepped(input.address(0, rows.y[r]), 4 * pixel_bytes.value, i));
      return loaded;
    };
    share_out<pixel_bytes.value == 4 ? 2 : 3>(quads, load, [&](unsigned, const Loaded& loaded) {
      u32 points[kLines][4];
      UNROLL for (int l = 0; l < kLines; l++) points_of_quads(loaded.words[2 * l], loaded.words[2 * l + 1], points[l]);
      UNROLL for (int j = 0; j < 4; j++) store_cell(line + loaded.places[j], {{points[0][j], points[1][j], points[2][j], points[3][j]}});
    });
  };
  return with_quad_loader(input, load_with) ? 4 * quads : 0;
}
#else
DEVICE unsigned load_quads(const WholeFrameParams&, const Component&, const Rows<2>&, Cell*) { return 0; }
#endif

DEVICE void load_rows(const WholeFrameParams& p, unsigned group, Cell* line) {
  const Component input(p.input, p.first_component + blockIdx.y);
  const Rows<2> rows(p, group);
  const unsigned first = load_quads(p, input, rows, line);
  struct Loaded {
    unsigned place, levels[2 * kLines];
  };
  with_sample_type(p.input, [&](auto word) {
    const auto load = [&](unsigned i) {
      Loaded loaded = {p.x.given[first + i]};
      UNROLL for (int r = 0; r < 2 * kLines; r++) loaded.levels[r] = input.load(word, stepped(input.address(first, rows.y[r]), input.pixel_bytes, i));
      return loaded;
    };
    share_out(p.input.width - first, load, [&](unsigned, const Loaded& loaded) {
      Cell cell;
      UNROLL for (int l = 0; l < kLines; l++) cell.set_levels(l, loaded.levels[2 * l], loaded.levels[2 * l + 1]);
      store_cell(line + loaded.place, cell);
    });
  });
}

// A block takes two groups, as the two parts of its lines.
KERNEL(transform_frame_rows, kRegisters) {
  Cell* const line = line_of_block(p.fft);
  // Between frames the tables drop out of the cache, and all the blocks of each kernel would wait for each of them.
  NO_UNROLL for (unsigned i = 32 * (blockIdx.x * 32 + threadIdx.x); threadIdx.x < 32 && i < p.table_words; i += 32 * 32 * gridDim.x) prefetch(p.tables + i);
  load_rows(p, 2 * block_number(p.fft), line);
  transform_line(p.fft, false, line);

  Cell* const scratch = strip_of(p, 0, 0) + 2 * block_number(p.fft) * kLines;
  share_out(p.strips * kLines, [&](unsigned i) { return PairPlace(p.x, i); }, [&](unsigned i, const PairPlace& place) {
    const Cell low = load_cell(line + place.low()), high = load_cell(line + place.high());
    Cell first, second;
    UNROLL for (int l = 0; l < kLines; l++) {
      const Pair cosines = to_cosines({low[l], high[l]}, place.shift);
      first.set(l, {cosines.low.re, cosines.high.re});
      second.set(l, {cosines.low.im, cosines.high.im});
    }
    Cell* const target = cell_of(p, scratch, i);
    store_cell(target, first), store_cell(target + kLines, second);
  });
}

DEVICE void load_strip(const WholeFrameParams& p, const Cell* strip, Cell* line) {
  struct Loaded {
    Cell cell;
    Places<kLines> places;
  };
  u32* const own = line->word + own_thread() % kLines * kPointWords;
  const auto load = [&](unsigned i) { return Loaded{stream_cell(strip + i), {p.y.given, i / kLines}}; };
  share_out<kCellsTogether>(p.groups * kLines, load, [&](unsigned, const Loaded& loaded) {
    UNROLL for (int row = 0; row < kLines; row++) {
      u32 point[kPointWords];
      UNROLL for (int w = 0; w < kPointWords; w++) point[w] = loaded.cell.word[row * kPointWords + w];
      if (loaded.places[row] != NO_PLACE) store_words(own + 4 * loaded.places[row], point);
    }
  });
}

DEVICE void store_strip(const WholeFrameParams& p, const Cell* line, Cell* strip) {
  const u32* const own = line->word + own_thread() % kLines * kPointWords;
  const auto load = [&](unsigned i) { return Places<kLines>(p.y.wanted, i / kLines); };
  share_out(p.groups * kLines, load, [&](unsigned i, const Places<kLines>& places) {
    Cell cell;
    UNROLL for (int row = 0; row < kLines; row++) {
      u32 point[kPointWords];
      load_words(own + 4 * places[row], point);
      UNROLL for (int w = 0; w < kPointWords; w++) cell.word[row * kPointWords + w] = point[w];
    }
    store_cell(strip + i, cell);
  });
}

// Those of all the low frequencies, and then of the high ones.
DEVICE const Cell* gains_of(const WholeFrameParams& p, unsigned term, unsigned strip) {
  return reinterpret_cast<const Cell*>(&p.gains[0]) + (term * p.strips + strip) * 2 * p.y.count;
}

// The first term to be made finds the spectrum in the line. It leaves a copy in `stash`, for the others.
template <bool IsFirst>
DEVICE void multiply_cosines(const WholeFrameParams& p, unsigned term, const Cell* gains, Cell* stash, Cell* line) {
  struct Loaded {
    PairPlace place;
    Cell gains[2], stashed[2];
  };
  const unsigned count = p.y.count;
  const auto load = [&](unsigned i) {
    Loaded loaded = {{p.y, i}};
    UNROLL for (int side = 0; side < 2; side++) {
      loaded.gains[side] = stream_cell(gains + (side * count + i));
      if (!IsFirst) loaded.stashed[side] = stream_cell(stash + (side * count + i));
    }
    return loaded;
  };
  share_out<ON_TENSOR_CORES ? 3 : 2>(count, load, [&](unsigned i, const Loaded& loaded) {
    Cell *const low_at = line + loaded.place.low(), *const high_at = line + loaded.place.high();
    Cell low = IsFirst ? load_cell(low_at) : loaded.stashed[0], high = IsFirst ? load_cell(high_at) : loaded.stashed[1];
    if (IsFirst && term) store_cell(stash + i, low), store_cell(stash + count + i, high);
    // The two parts of a point are two columns, each with a gain of its own.
    const auto gained = [](Complex point, Complex gains) { return Complex{point.re * gains.re, point.im * gains.im}; };
    // Exchanging a pair comes to exchanging the bins, after another shift.
    const bool is_exchanged = has_sines_down(term);
    const Complex shift = loaded.place.shift, shift_back = is_exchanged ? times_minus_i(conjugate(shift)) : shift;
    UNROLL for (int l = 0; l < kLines; l++) {
      const Pair cosines = to_cosines({low[l], high[l]}, shift);
      const Pair bins = from_cosines({gained(cosines.low, loaded.gains[0][l]), gained(cosines.high, loaded.gains[1][l])}, shift_back);
      low.set(l, bins.low), high.set(l, bins.high);
    }
    store_cell(is_exchanged ? high_at : low_at, low), store_cell(is_exchanged ? low_at : high_at, high);
  });
}

// A block takes a strip. Its input lies where term 0 goes, so that term comes last.
KERNEL(filter_frame_columns, kRegisters) {
  Cell* const line = line_of_block(p.fft);
  const unsigned strip = block_number(p.fft);
  load_strip(p, strip_of(p, 0, strip), line);
  NO_UNROLL for (unsigned term = p.terms;; term--) {
    const bool is_inverse = term < p.terms;
    transform_line(p.fft, is_inverse, line);
    if (!is_inverse) {
      multiply_cosines<true>(p, term - 1, gains_of(p, term - 1, strip), strip_of(p, 0, strip), line);
      continue;
    }
    store_strip(p, line, strip_of(p, term, strip));
    if (term == 0) return;
    barrier();
    multiply_cosines<false>(p, term - 1, gains_of(p, term - 1, strip), strip_of(p, 0, strip), line);
  }
}

// With one term, a line's two parts are rows of two groups. With more, they are one row's cosines and its sines.
template <int Terms>
DEVICE void load_cosines(const WholeFrameParams& p, unsigned group, Cell* line) {
  constexpr int kCells = Terms == 1 ? 2 : Terms;
  struct Loaded {
    PairPlace place;
    Cell cells[kCells];
  };
  const auto load = [&](unsigned i) {
    Loaded loaded = {{p.x, i}};
    UNROLL for (int j = 0; j < kCells; j++) {
      loaded.cells[j] = stream_cell(cell_of(p, strip_of(p, Terms == 1 ? 0 : j, 0) + group * kLines, i) + (Terms == 1 ? j * kLines : 0));
    }
    return loaded;
  };
  // A group's rows are an even number apart.
  const float sign = group % 2 ? -1 : 1;
  share_out<kCellsTogether / kCells>(p.x.count, load, [&](unsigned, const Loaded& loaded) {
    Cell low, high;
    UNROLL for (int l = 0; l < kLines; l++) {
      Complex parts[2];
      UNROLL for (int j = 0; j < kCells; j++) {
        const Complex point = Terms > 1 && has_sines_down(j) ? loaded.cells[j][l] * sign : loaded.cells[j][l];
        parts[j % 2] = j < 2 ? point : parts[j % 2] + point;
      }
      if (Terms > 1) parts[1] = {parts[1].im, parts[1].re};
      const Pair bins = from_cosines({{parts[0].re, parts[1].re}, {parts[0].im, parts[1].im}}, loaded.place.shift);
      low.set(l, bins.low), high.set(l, bins.high);
    }
    store_cell(line + loaded.place.low(), low), store_cell(line + loaded.place.high(), high);
  });
}

// What a cell holds for row r of the block, in a column of that `sign`.
template <int Groups>
DEVICE float level_in(const Cell& cell, int r, float sign, float bias) {
  const Complex point = cell[r / Groups];
  return bias + (Groups == 1 ? point.re + sign * point.im : r % 2 ? point.im : point.re);
}

#if ON_TENSOR_CORES
// Returns how many columns it has stored.
template <int Groups>
DEVICE unsigned store_quads(const WholeFrameParams& p, const Component& input, const Component& output, const Rows<Groups>& rows,
                            float bias, const Cell* line) {
  if (!has_words(input) || !has_words(output)) return 0;
  struct Loaded {
    Places<4> places;
    u32 words[Groups * kLines];
  };
  const auto store = [&](bool adds_input) {
    const auto load = [&](unsigned i) {
      Loaded loaded = {{p.x.wanted, i}};
      UNROLL for (int r = 0; adds_input && r < rows.kCount; r++) loaded.words[r] = fetch_word(reinterpret_cast<u32*>(stepped(input.address(0, rows.y[r]), 4, i)));
      return loaded;
    };
    share_out<2>(p.output.width / 4, load, [&](unsigned i, const Loaded& loaded) {
      Cell cells[4];
      UNROLL for (int j = 0; j < 4; j++) cells[j] = load_cell(line + loaded.places[j]);
      UNROLL for (int r = 0; r < rows.kCount; r++) {
        float levels[4];
        UNROLL for (int j = 0; j < 4; j++) {
          // A byte under these bits is 2^15 and that much over, in float32.
          const float start = adds_input ? bias + p.own * (as_float(permute(loaded.words[r], 0x47000000, 0x7404 + 0x10 * j)) - 0x8000) : bias;
          levels[j] = level_in<Groups>(cells[j], r, j % 2 ? -1 : 1, start);
        }
        const u32 word = permute(saturated(levels[0], levels[1]), saturated(levels[2], levels[3]), 0x6420);
        store_if(rows.exists[r], reinterpret_cast<u32*>(stepped(output.address(0, rows.y[r]), 4, i)), word);
      }
    });
  };
  bias += kWholeNumbers;
  p.own != 0 ? store(true) : store(false);
  return p.output.width / 4 * 4;
}
#else
template <int Groups>
DEVICE unsigned store_quads(const WholeFrameParams&, const Component&, const Component&, const Rows<Groups>&, float, const Cell*) { return 0; }
#endif

template <int Groups>
DEVICE void store_rows(const WholeFrameParams& p, unsigned group, const Cell* line) {
  const unsigned component = p.first_component + blockIdx.y;
  const Component input(p.input, component), output(p.output, component);
  const float bias = level_of(p.bias, component) + kMiddleLevel * p.gain_at_zero;
  const Rows<Groups> rows(p, group);
  const unsigned first = store_quads(p, input, output, rows, bias, line);
  struct Loaded {
    unsigned place, levels[Groups * kLines];
  };
  with_sample_type(p.output, [&](auto word) {
    const auto load = [&](unsigned i) {
      Loaded loaded = {p.x.wanted[first + i]};
      if (p.own != 0) {
        UNROLL for (int r = 0; r < rows.kCount; r++) loaded.levels[r] = input.load(word, stepped(input.address(first, rows.y[r]), input.pixel_bytes, i));
      }
      return loaded;
    };
    share_out(p.output.width - first, load, [&](unsigned i, const Loaded& loaded) {
      const Cell cell = load_cell(line + loaded.place);
      UNROLL for (int r = 0; r < rows.kCount; r++) {
        const float level = level_in<Groups>(cell, r, i % 2 ? -1 : 1, bias + p.own * loaded.levels[r]);
        output.store(word, stepped(output.address(first, rows.y[r]), output.pixel_bytes, i), level, rows.exists[r]);
      }
    });
  });
}

// A block takes two groups, or one if there are sines.
KERNEL(invert_frame_rows, kRegisters) {
  Cell* const line = line_of_block(p.fft);
  const unsigned group = block_number(p.fft) << (p.terms == 1);
  if (2 * p.x.count <= p.output.width) clear_line(p.fft, line);
  if (p.terms == 1) load_cosines<1>(p, group, line);
  else if (p.terms == 2) load_cosines<2>(p, group, line);
  else load_cosines<4>(p, group, line);
  transform_line(p.fft, true, line);
  if (p.terms == 1) store_rows<2>(p, group, line);
  else store_rows<1>(p, group, line);
}
