// Block matching: for each cell of one picture, where the window round it lies in another.
#include "maps.h"

DEVICE int window_start(int index, int cell) { return index * cell + (cell - WINDOW) / 2; }

// A window's squared differences, less what a change of brightness explains.
DEVICE float variation(float squares, float sum) { return squares - sum * sum * (1.0f / (WINDOW * WINDOW)); }

// Tries every vector within reach. A block of threads takes a cell, and each thread a vector.
KERNEL(search_motion, 64) {
  // The stride puts a warp's two rows of threads in different banks.
  constexpr int kSide = 2 * WINDOW, kStride = 3 * WINDOW, kSpan = 2 * REACH + 1;
  static_assert(kSpan <= WINDOW, "there is a thread for each vector");
  SHARED(Quad, memory, (2 * WINDOW * WINDOW + kSide * kStride) / 4);
  float* const window = memory->value;
  float* const costs = window + WINDOW * WINDOW;
  float* const area = costs + WINDOW * WINDOW;

  const int u = threadIdx.x, v = threadIdx.y;
  const int x = window_start(blockIdx.x, p.matching.cell), y = window_start(blockIdx.y, p.matching.cell);
  window[v * WINDOW + u] = at(p.current, x + u, y + v);
  UNROLL for (int part = 0; part < 4; part++) {
    const int across = u + part % 2 * WINDOW, down = v + part / 2 * WINDOW;
    area[down * kStride + across] = at(p.other, x + across - REACH, y + down - REACH);
  }
  barrier();

  float squares[2] = {}, sums[2] = {};
  for (int j = 0; j < WINDOW; j++) {
    UNROLL for (int part = 0; part < WINDOW / 4; part++) {
      const Quad ours = memory[j * WINDOW / 4 + part];
      UNROLL for (int i = 0; i < 4; i++) {
        const float difference = ours.value[i] - area[(v + j) * kStride + u + 4 * part + i];
        squares[i % 2] += difference * difference;
        sums[i % 2] += difference;
      }
    }
  }
  costs[v * WINDOW + u] = variation(squares[0] + squares[1], sums[0] + sums[1]);
  barrier();

  // The best of each column, and then the best of those. The window's own detail is summed on the way.
  struct Best {
    float charged, cost, u, v;
  };
  struct Column {
    Best best;
    float sum, squares;
  };
  Column* const columns = reinterpret_cast<Column*>(area);
  if (v == 0) {
    const auto trial = [&](int j) -> Best {
      const float cost = costs[j * WINDOW + u], distance = abs(u - REACH) + abs(j - REACH);
      return {cost + p.matching.step_cost * distance, cost, float(u - REACH), float(j - REACH)};
    };
    Column column = {trial(0), 0, 0};
    UNROLL for (int j = 0; j < WINDOW; j++) {
      if (j < kSpan && trial(j).charged < column.best.charged) column.best = trial(j);
      const float level = window[j * WINDOW + u] - window[0];
      column.sum += level, column.squares += level * level;
    }
    columns[u] = column;
  }
  barrier();
  if (u == 0 && v == 0) {
    Column all = columns[0];
    UNROLL for (int i = 1; i < WINDOW; i++) {
      if (i < kSpan && columns[i].best.charged < all.best.charged) all.best = columns[i].best;
      all.sum += columns[i].sum, all.squares += columns[i].squares;
    }
    vector_at(p.vectors, blockIdx.x, blockIdx.y) = {{all.best.u, all.best.v}};
    const float detail = variation(all.squares, all.sum), noise = p.matching.noise_cost;
    const float against = detail > noise ? p.ballot.if_found : p.ballot.if_blank;
    row(p.votes, blockIdx.y)[blockIdx.x] = all.best.cost > noise + p.ballot.mismatch * detail ? 1 : -against;
  }
}

template <int kRows>
DEVICE void load_column(const Map& map, int x, int y, float (&column)[kRows]) {
  const int top = within(x, map.width), bottom = top + (map.height - 1) * map.width;
  int next = top + y * map.width;
  // Holding each row inside the map costs more than loading it, and few columns need that.
  if (y >= 0 && y + kRows <= map.height) {
    const float* const first = map.data + unsigned(next);
    UNROLL for (int j = 0; j < kRows; j++) column[j] = first[unsigned(j * map.width)];
    // Or the optimiser would join both ways before their loads, and hold all the addresses in registers.
    opaque(0);
    return;
  }
  UNROLL for (int j = 0; j < kRows; j++, next += map.width) {
    const int place = next < bottom ? next : bottom;
    column[j] = map.data[unsigned(place > top ? place : top)];
  }
}

DEVICE float squared_difference(const float (&ours)[WINDOW], const float* theirs) {
  float sum = 0;
  UNROLL for (int j = 0; j < WINDOW; j++) sum += (ours[j] - theirs[j]) * (ours[j] - theirs[j]);
  return sum;
}

// The threads of a cell, each with one column of its window.
struct Team {
  // Padded, so that the threads that add up read from different banks.
  static constexpr int kStride = WINDOW + 4, kMostTrials = 9;
  static constexpr int kFloats = kMostTrials * kStride + 12;
  float* memory;

  DEVICE void offer(int trial, float part) const { memory[trial * kStride + threadIdx.x] = part; }

  // Returns each trial's sum over the columns, which lasts until the next call.
  DEVICE const float* add_up(int trials) const {
    float* const sums = memory + kMostTrials * kStride;
    barrier();
    if (threadIdx.x < trials) {
      float sum = 0;
      UNROLL for (int part = 0; part < WINDOW / 4; part++) {
        const Quad quad = reinterpret_cast<const Quad*>(memory + threadIdx.x * kStride)[part];
        sum += (quad.value[0] + quad.value[1]) + (quad.value[2] + quad.value[3]);
      }
      sums[threadIdx.x] = sum;
    }
    barrier();
    return sums;
  }
};

// The costs on either side of the least one, on one axis.
struct Sides {
  float before, after;
};

DEVICE Pair lowest_point(const RefineParams& p, float middle, Sides across, Sides down, float diagonals) {
  const auto curvature = [&](Sides sides) { return max(sides.before + sides.after - 2 * middle, 0.0f) + p.matching.stiffness; };
  // Only ratios matter, and the costs of 16 bits would overflow in products.
  const float scale = reciprocal(curvature(across) + curvature(down));
  const float uu = curvature(across) * scale, u = 0.5f * (across.before - across.after) * scale;
  const float vv = curvature(down) * scale, v = 0.5f * (down.before - down.after) * scale;
  const auto held = [](float value, float most) { return max(min(value, most), -most); };
  const float twist = held(p.bowl.twist * diagonals * scale, p.bowl.most_twist * sqrt(uu * vv));
  const float factor = reciprocal(uu * vv - twist * twist), longest = p.bowl.longest_fraction;
  return {{held((u * vv - twist * v) * factor, longest), held((v * uu - twist * u) * factor, longest)}};
}

// Takes the best of its starts, and then the best of the 3×3 round that.
KERNEL(refine_motion, 64) {
  SHARED(Quad, memory, refine_motion_y * Team::kFloats / 4);
  const Team team{memory->value + threadIdx.y * Team::kFloats};
  const int cell = p.matching.cell, i = blockIdx.x * refine_motion_y + threadIdx.y, j = blockIdx.y;
  const int x = window_start(i, cell) + threadIdx.x, y = window_start(j, cell);
  float ours[WINDOW];
  load_column(p.current, x, y, ours);
  const auto trial = [&](int u, int v) {
    float theirs[WINDOW];
    load_column(p.other, x + u, y + v, theirs);
    return squared_difference(ours, theirs);
  };

  int starts[STARTS][2] = {};
  const int shift = p.halvings_apart, half = 1 << shift >> 1;
  UNROLL for (int k = 0; k < 4; k++) {
    const Pair coarse = vector_at(p.coarse, ((i - half) >> shift) + k % 2, ((j - half) >> shift) + k / 2);
    UNROLL for (int axis = 0; axis < 2; axis++) {
      starts[1 + k][axis] = nearest_integer(coarse.value[axis] * (1 << shift));
    }
  }
  if (exists(p.hints)) {
    UNROLL for (int k = 0; k < 3; k++) {
      const Pair hint = vector_at(p.hints, i + (k - 1) * HINT_DISTANCE, j + (k - 1) * HINT_DISTANCE);
      UNROLL for (int axis = 0; axis < 2; axis++) {
        starts[5 + k][axis] = clamp(nearest_integer(p.hint_scale * hint.value[axis]), -LONGEST_HINT, LONGEST_HINT);
      }
    }
  }
  // Each as one number, which saves registers.
  int packed[STARTS];
  UNROLL for (int k = 0; k < STARTS; k++) {
    packed[k] = starts[k][1] * 65536 + starts[k][0];
    // Neighbours mostly agree.
    bool is_new = true;
    UNROLL for (int known = 0; known < k; known++) is_new &= packed[known] != packed[k];
    team.offer(k, is_new ? trial(starts[k][0], starts[k][1]) : 1e30f);
  }
  const float* costs = team.add_up(STARTS);
  int start = 0;
  float least = costs[0] - p.matching.stillness_bonus;
  UNROLL for (int k = 1; k < STARTS; k++) {
    if (costs[k] < least) least = costs[k], start = packed[k];
  }
  int u = i16(start), v = (start - u) / 65536;

  UNROLL for (int across = 0; across < 3; across++) {
    float theirs[WINDOW + 2];
    load_column(p.other, x + u + across - 1, y + v - 1, theirs);
    UNROLL for (int down = 0; down < 3; down++) team.offer(3 * down + across, squared_difference(ours, theirs + down));
  }
  costs = team.add_up(9);
  int du = 0, dv = 0;
  least = costs[4];
  UNROLL for (int k = 0; k < 9; k++) {
    const float cost = costs[k] + p.matching.step_cost * (abs(k % 3 - 1) + abs(k / 3 - 1));
    if (cost < least) least = cost, du = k % 3 - 1, dv = k / 3 - 1;
  }
  u += du, v += dv;
  Pair found = {{float(u), float(v)}};

  if (p.finds_fractions) {
    // On each axis, a neighbour of the best may lie outside the 3×3.
    const float* const best = costs + 4 + 3 * dv + du;
    const float middle = *best, diagonals = (costs[0] + costs[8]) - (costs[2] + costs[6]);
    Sides across = {best[du < 0 ? 0 : -1], best[du > 0 ? 0 : 1]}, down = {best[dv < 0 ? 0 : -3], best[dv > 0 ? 0 : 3]};
    team.offer(0, du ? trial(u + du, v) : 0);
    team.offer(1, dv ? trial(u, v + dv) : 0);
    costs = team.add_up(2);
    across = {du < 0 ? costs[0] : across.before, du > 0 ? costs[0] : across.after};
    down = {dv < 0 ? costs[1] : down.before, dv > 0 ? costs[1] : down.after};
    const Pair fraction = lowest_point(p, middle, across, down, diagonals);
    UNROLL for (int axis = 0; axis < 2; axis++) found.value[axis] += fraction.value[axis];
  }
  if (threadIdx.x == 0 && i < p.vectors.width) vector_at(p.vectors, i, j) = found;
}

// Averages each vector with those of its neighbours that nearly agree. The first block of threads also
// counts the votes, which saves a launch.
KERNEL(smooth_motion, 64) {
  constexpr int kThreads = smooth_motion_x * smooth_motion_y;
  SHARED(float, counts, kThreads);
  if (blockIdx.x == 0 && blockIdx.y == 0) {
    const int thread = threadIdx.y * smooth_motion_x + threadIdx.x;
    float count = 0;
    for (int k = thread; k < p.votes.width * p.votes.height; k += kThreads) count += p.votes.data[k];
    counts[thread] = count;
    barrier();
    if (thread == 0) {
      for (int k = 1; k < kThreads; k++) count += counts[k];
      p.verdict.data[0] = count;
    }
  }
  const int i = blockIdx.x * smooth_motion_x + threadIdx.x, j = blockIdx.y * smooth_motion_y + threadIdx.y;
  if (i >= p.vectors.width || j >= p.vectors.height) return;
  const Pair own = vector_at(p.vectors, i, j);
  float u = 0, v = 0, total = 0;
  UNROLL for (int k = 0; k < 9; k++) {
    const Pair other = vector_at(p.vectors, i + k % 3 - 1, j + k / 3 - 1);
    const float du = other.value[0] - own.value[0], dv = other.value[1] - own.value[1];
    const float squared = du * du + dv * dv;
    const float weight = reciprocal(1 + p.smoothing.strictness * squared * squared);
    u += weight * other.value[0], v += weight * other.value[1], total += weight;
  }
  u *= reciprocal(total), v *= reciprocal(total);
  const float squared = u * u + v * v, kept = squared * reciprocal(squared + p.smoothing.stillness);
  vector_at(p.smoothed, i, j) = {{u * kept, v * kept}};
}
