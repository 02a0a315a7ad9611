// The FFT of a block's line of cells, in place and at any length. The host cuts it into stages, which
// src/elements/fftfilter/filter/gpu/staged_fft.rs explains, and says where in the line each point lies.
//
// A stage has groups of `radix` cells, `stride` apart. It transforms each group, and multiplies the results by
// the group's row of twiddles. A word of `groups` has the first cell in its low half and that row in its high one.
#pragma once
#include "cell.h"
#include "dft.h"
#include "tables.h"

DEVICE Cell* line_of_block(const StagedFft& fft) {
  // The workspace is null here. With it, the assembler keeps the address rather than working it out in every loop.
  if (LENGTH != IN_DEVICE_MEMORY_BUILD) return dynamic_shared<Cell>() + u32(fft.workspace.address);
  return reinterpret_cast<Cell*>(&fft.workspace[0]) + (blockIdx.y * gridDim.x + blockIdx.x) * fft.cells;
}

// What blockIdx.x would be, had the host not cut the launch up.
DEVICE unsigned block_number(const StagedFft& fft) { return fft.first_block + blockIdx.x; }

// The block calls use(i, load(i)) for each i under `count`. A thread's loads go out several at a time, to wait together.
template <int Together = 4, class Load, class Use>
DEVICE void share_out(unsigned count, Load load, Use use) {
  NO_UNROLL for (unsigned first = own_thread(); first < count; first += Together * blockDim.x) {
    decltype(load(0)) loaded[Together];
    UNROLL for (int j = 0; j < Together; j++) loaded[j] = load(umin(first + j * blockDim.x, count - 1));
    UNROLL for (int j = 0; j < Together; j++) {
      if (first + j * blockDim.x < count) use(first + j * blockDim.x, loaded[j]);
    }
  }
}

DEVICE void clear_line(const StagedFft& fft, Cell* line) {
  NO_UNROLL for (unsigned i = threadIdx.x; i < fft.cells; i += blockDim.x) store_cell(line + i, Cell{});
  barrier();
}

// A stage of radix 1, whose groups each have the next row. A twiddle of zero clears a cell, whatever it held.
DEVICE void weigh(const Stage& stage, Cell* line) {
  struct Weight {
    u32 group;
    Complex twiddle;
  };
  barrier();
  const auto load = [&](unsigned i) { return Weight{fetch_word(stage.groups + i), fetch_point(stage.twiddles + i)}; };
  share_out(stage.count, load, [&](unsigned, const Weight& weight) {
    Cell cell = {}, *const at = line + (weight.group & 0xffff);
    if (power(weight.twiddle) != 0) cell = load_cell(at);
    UNROLL for (int l = 0; l < kLines; l++) cell.set(l, cell[l] * weight.twiddle);
    store_cell(at, cell);
  });
}

#if ON_TENSOR_CORES

// A warp takes 8 groups at a time, one for each quad. In a group, member m has the cells m, m + 4, ... of which
// there are up to `Cells`. Two lines of these are matrix A's rows quad and quad + 8, so its columns are the real and
// imaginary parts of 4 points. Matrix B is the part of the transform that takes those to 4 results. C then has
// one whole result for each member, which goes where the member's own cell came from.
template <int Cells, bool HasTwiddles>
DEVICE void run_stage(const Stage& stage, Cell* line) {
  const unsigned thread = own_thread(), lane = thread % 32, member = lane % 4, step = blockDim.x / 4;
  // By the result's cell, then the input's. Beyond the radix they are zero.
  Cell matrix[Cells][2];
  UNROLL for (int out = 0; out < Cells; out++) {
    UNROLL for (int i = 0; 4 * i < Cells; i++) matrix[out][i] = fetch_cell(stage.matrix + 4 * lane, (2 * out + i) * 32);
  }
  const bool has_last = 4 * (Cells - 1) + member < stage.radix;
  const unsigned last = stage.count - 1, apart = 4 * stage.stride;
  // Spare quads read the last group too.
  const auto group = [&](unsigned index) { return fetch_word(stage.groups + umin(index, last)); };
  // Each round fetches the next one's twiddles, and the group of the one after that.
  u32 next = group(thread / 4), after_next = group(thread / 4 + step);
  Complex next_twiddles[Cells];
  const auto fetch_twiddles = [&] {
    UNROLL for (int out = 0; HasTwiddles && out < Cells; out++) {
      next_twiddles[out] = fetch_point(stepped(stage.twiddles + ((next >> 16) * 4 + member), 4 * sizeof(Complex) * stage.rows, out));
    }
  };
  fetch_twiddles();
  barrier();

  NO_UNROLL for (unsigned index = thread / 4; index / 8 * 8 <= last; index += step) {
    Cell* const first = line + (next & 0xffff);
    Cell* const own = first + member * stage.stride;
    Complex twiddles[Cells];
    UNROLL for (int out = 0; HasTwiddles && out < Cells; out++) twiddles[out] = next_twiddles[out];
    next = after_next, after_next = group(index + 2 * step);
    fetch_twiddles();
    Cell cells[Cells];
    // Any number will do for a cell that the group lacks, but a NaN would not.
    UNROLL for (int in = 0; in < Cells; in++) cells[in] = load_cell(in < Cells - 1 || has_last ? own + in * apart : first);
    warp_barrier();

    float sums[Cells][2][4] = {};
    UNROLL for (int in = 0; in < Cells; in++) {
      UNROLL for (int i = 0; i < 2 * Cells; i++) {
        const u32* const lines = cells[in].word + i % 2 * 2;
        multiply_matrices(sums[i / 2][i % 2], lines[0], lines[1], matrix[i / 2][in / 4].word[in % 4]);
      }
    }
    UNROLL for (int out = 0; out < Cells; out++) {
      Cell cell;
      UNROLL for (int l = 0; l < kLines; l++) {
        const Complex point = {sums[out][l / 2][l % 2 * 2], sums[out][l / 2][l % 2 * 2 + 1]};
        cell.set(l, HasTwiddles ? point * twiddles[out] : point);
      }
      if (index <= last && (out < Cells - 1 || has_last)) store_cell(own + out * apart, cell);
    }
  }
}

template <int Cells>
DEVICE void run_stage(const Stage& stage, Cell* line) {
  if (stage.rows) run_stage<Cells, true>(stage, line);
  else run_stage<Cells, false>(stage, line);
}

constexpr int kLeastSize = 1, kMostSize = (MOST_HALF_RADIX + 3) / 4;
DEVICE unsigned size_of(const Stage& stage) { return (stage.radix + 3) / 4; }

#else

// A thread takes one line of one group.
template <int Radix>
DEVICE void run_stage(const Stage& stage, Cell* line) {
  const unsigned thread = own_thread(), last = stage.count - 1, step = blockDim.x / kLines;
  u32 next = fetch_word(stage.groups + umin(thread / kLines, last));
  barrier();
  NO_UNROLL for (unsigned index = thread / kLines; index <= last; index += step) {
    Complex* const own = reinterpret_cast<Complex*>(line + (next & 0xffff)) + thread % kLines;
    const Complex* const row = stage.twiddles + (next >> 16) * 2;
    next = fetch_word(stage.groups + umin(index + step, last));
    Complex v[Radix];
    const unsigned apart = opaque(stage.stride * kLines);
    UNROLL for (int k = 0; k < Radix; k++) v[k] = fetch(own[k * apart]);
    dft(v);
    if (stage.rows) {
      UNROLL for (int k = 0; k < Radix; k++) v[k] = v[k] * fetch_cell(stepped(row, sizeof(Cell) * stage.rows, k / 2), 0)[k % 2];
    }
    const unsigned apart_again = opaque(stage.stride * kLines);
    UNROLL for (int k = 0; k < Radix; k++) put(own[k * apart_again], v[k]);
  }
}

constexpr int kLeastSize = 2, kMostSize = MOST_SINGLE_RADIX;
DEVICE unsigned size_of(const Stage& stage) { return stage.radix; }

#endif

// Finds the build for the stage's size by halving the range.
template <int Least, int Most>
struct Stages {
  static DEVICE void run(const Stage& stage, Cell* line) {
    constexpr int kMiddle = (Least + Most) / 2;
    if (size_of(stage) <= kMiddle) Stages<Least, kMiddle>::run(stage, line);
    else Stages<kMiddle + 1, Most>::run(stage, line);
  }
};

template <int Size>
struct Stages<Size, Size> {
  static DEVICE void run(const Stage& stage, Cell* line) { run_stage<Size>(stage, line); }
};

// The whole block calls this, and it has barriers at both ends. It is long, so a kernel calls it from one place.
DEVICE void transform_line(const StagedFft& fft, bool is_inverse, Cell* line) {
  NO_UNROLL for (unsigned i = 0; i < fft.count; i++) {
    const Stage stage = fft.stages[is_inverse * fft.count + i];
    if (stage.radix == 1) weigh(stage, line);
    else Stages<kLeastSize, kMostSize>::run(stage, line);
  }
  barrier();
}
