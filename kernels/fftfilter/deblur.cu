// The steps of mode=deblur that a tile takes once.
#include "deblur.h"

DEVICE float between(float from, float to, float share) { return from + (to - from) * share; }

// Beyond what it sees, a tile starts as a ramp from the last sample to the first.
struct Ramp {
  int from;
  float share;

  DEVICE Ramp(int position, int seen, int length)
      : from(umin(position, seen - 1)), share((position - from) * reciprocal(length - seen + 1)) {}
};

// A thread for each quad. blockIdx.y is the row, and blockIdx.z the component.
KERNEL(begin_tile, 64) {
  const int x = (blockIdx.x * begin_tile_x + threadIdx.x) * QUAD, y = blockIdx.y;
  if (x >= p.width) return;
  const Component input(p.input, blockIdx.z);
  const Ramp down(y, p.input.height, p.height);
  float target[QUAD];
  with_word_type(p.input, [&](auto word) {
    const auto level = [&](int column) {
      const float own = input.load(word, column, down.from);
      return down.share == 0 ? own : between(own, input.load(word, column, 0), down.share);
    };
    const float first = level(0);
    UNROLL for (int i = 0; i < QUAD; i++) {
      const Ramp across(x + i, p.input.width, p.width);
      target[i] = between(level(across.from), first, across.share);
    }
  });
  const unsigned index = plane_index(p, blockIdx.z, x, y);
  const float no_pull[QUAD] = {};
  store_floats(p.target + index, target), store_floats(p.shared_plane + index, no_pull);
  const auto two = [&](int i) { return u32(nearest_integer(target[i])) | u32(nearest_integer(target[i + 1])) << 16; };
  store_words(reinterpret_cast<u32*>(p.levels + index), {two(0), two(2)});
}

// After the first solve, with a thread for each cell: its darkest levels, and whether a highlight in it defies the PSF.
KERNEL(measure_cells, 64) {
  const int column = blockIdx.x * measure_cells_x + threadIdx.x, row = blockIdx.y * measure_cells_y + threadIdx.y;
  const int width = nearest_integer(reciprocal(p.scale_x)), height = nearest_integer(reciprocal(p.scale_y));
  const int right = umin((column + 1) * width, p.input.width), bottom = umin((row + 1) * height, p.input.height);
  if (column * width >= right || row * height >= bottom) return;
  DeblurCell& cell = p.own_cells[row * p.cells_x + column];
  float misfit = 0;
  NO_UNROLL for (unsigned component = 0; component < p.input.count; component++) {
    float darkest = 1e30f;
    for (int y = row * height; y < bottom; y++) {
      for (int x = column * width; x < right; x += QUAD) {
        float levels[QUAD], reblurred[QUAD];
        load_levels(p, plane_index(p, component, x, y), levels);
        load_floats(p.shared_plane + plane_index(p, component, x, y), reblurred);
        UNROLL for (int i = 0; i < QUAD; i++) {
          if (x + i >= right) continue;
          darkest = min(darkest, levels[i]);
          if (levels[i] >= p.limits.bright_from) misfit = max(misfit, levels[i] - reblurred[i]);
        }
      }
    }
    cell.floors[component] = darkest;
  }
  cell.is_held = misfit > p.limits.most_misfit;
}

// Then each cell looks at those round it. The nearest cell that is seen stands in for one that is not.
KERNEL(spread_cells, 128) {
  const int column = blockIdx.x * spread_cells_x + threadIdx.x, row = blockIdx.y * spread_cells_y + threadIdx.y;
  if (column >= p.cells_x || row >= p.cells_y) return;
  const int last_column = cell_of(p.input.width - 1, p.scale_x), last_row = cell_of(p.input.height - 1, p.scale_y);
  const auto near = [&](int reach, int index) -> const DeblurCell& {
    const int side = 2 * reach + 1, x = column + index % side - reach, y = row + index / side - reach;
    return p.own_cells[clamp(y, 0, last_row) * p.cells_x + clamp(x, 0, last_column)];
  };
  DeblurCell& cell = p.cells[row * p.cells_x + column];
  constexpr int kHolding = (2 * HIGHLIGHT_REACH + 1) * (2 * HIGHLIGHT_REACH + 1);
  float is_held = 0;
  UNROLL for (int i = 0; i < kHolding; i++) is_held = max(is_held, near(HIGHLIGHT_REACH, i).is_held);
  cell.is_held = is_held;

  constexpr int kNear = (2 * FLOOR_REACH + 1) * (2 * FLOOR_REACH + 1);
  NO_UNROLL for (unsigned component = 0; component < p.input.count; component++) {
    float levels[kNear];
    UNROLL for (int i = 0; i < kNear; i++) levels[i] = near(FLOOR_REACH, i).floors[component];
    // A selection sort, as far as the median.
    UNROLL for (int i = 0; i <= kNear / 2; i++) {
      UNROLL for (int j = i + 1; j < kNear; j++) {
        const float lower = min(levels[i], levels[j]);
        levels[j] = max(levels[i], levels[j]), levels[i] = lower;
      }
    }
    const float dip = max(levels[kNear / 2] - levels[0] - p.limits.floor_allowance, 0.0f);
    const bool is_seen = column <= last_column && row <= last_row;
    cell.floors[component] = is_seen ? levels[0] - p.limits.floor_drop * dip : kNoFloor;
  }
}

// A thread for each quad, from the one with the first sample to write. blockIdx.y counts rows, and blockIdx.z components.
KERNEL(finish_tile, 64) {
  const int x = (p.left / QUAD + blockIdx.x * finish_tile_x + threadIdx.x) * QUAD, y = p.top + blockIdx.y;
  if (x >= p.output.width) return;
  float sharp[QUAD], levels[QUAD];
  load_floats(p.sharp + plane_index(p, blockIdx.z, x, y), sharp), load_levels(p, plane_index(p, blockIdx.z, x, y), levels);
  const float floor = p.has_floors ? p.cells[cell_of(y, p.scale_y) * p.cells_x + cell_of(x, p.scale_x)].floors[blockIdx.z] : 0;

  // Between the middles of the cells. It is taken at a quad's ends only.
  const auto from_middle = [](int sample, float scale) { return max((sample + 0.5f) * scale - 0.5f, 0.0f); };
  const auto held_at = [&](int x) {
    const float across = from_middle(x, p.scale_x), down = from_middle(y, p.scale_y);
    const DeblurCell* const above = p.cells + int(down) * p.cells_x + int(across);
    const auto in_row = [&](const DeblurCell* row) { return between(row[0].is_held, row[1].is_held, across - int(across)); };
    return min(2 * between(in_row(above), in_row(above + p.cells_x), down - int(down)), 1.0f);
  };
  const float first = held_at(x), last = held_at(x + QUAD - 1);
  const Component output(p.output, blockIdx.z);
  with_word_type(p.output, [&](auto word) {
    UNROLL for (int i = 0; i < QUAD; i++) {
      const float own = min(max(max(sharp[i], floor), 0.0f), output.maximum), held = between(first, last, i / (QUAD - 1.0f));
      output.store(word, output.address(x + i, y), between(own, levels[i], held), x + i >= p.left && x + i < p.output.width);
    }
  });
}
