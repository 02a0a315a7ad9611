// The two passes over blocks of 8×8 that lie 4 samples apart. src/elements/denoise/mod.rs has the method.
//
// Each thread takes a whole block, so its transforms need no other thread. Four blocks overlap on each
// sample, and their threads add up through shared memory, in a fixed order. A tile's first row and
// column of threads only serve their neighbours, so tiles overlap by one.
#include "transform.h"

constexpr int kAcross = merge_blocks_x, kDown = merge_blocks_y, kThreads = kAcross * kDown;
constexpr bool kLooksAhead = LENGTH;
constexpr int kSharedQuads = 12 * kThreads;

// A thread's block. The second pass's lie 2 samples before the first's, so it moves runs of 2 and not 4.
template <int kRun>
struct Place {
  int i = blockIdx.x * (kAcross - 1) + threadIdx.x, j = blockIdx.y * (kDown - 1) + threadIdx.y;
  int x = 4 * i + kRun - 8, y = 4 * j + kRun - 8;

  DEVICE void load(const Map& map, Block& block) const {
    UNROLL for (int v = 0; v < 8; v++) {
      UNROLL for (int u = 0; u < 8; u += kRun) {
        const float* const source = row(map, y + v, within(x + u, map.width - kRun + 1));
        Floats<kRun> run;
        load_floats(source, run.value);
        UNROLL for (int k = 0; k < kRun; k++) block[8 * v + u + k] = run.value[k];
      }
    }
  }

  // Transforms back, and writes the block's top left quarter with what its neighbours have for that.
  DEVICE void write(const Basis& basis, const Block& block, Quad* shared, const Map& map,
                    const Components* frame = nullptr) const {
    const int thread = threadIdx.y * kAcross + threadIdx.x;
    Quad* const right_halves = shared + thread;
    Quad* const lower_halves = right_halves + 8 * kThreads;
    float left[32], line[8];
    UNROLL for (int v = 0; v < 8; v++) {
      synthesise<1>(basis, block + 8 * v, line);
      UNROLL for (int u = 0; u < 4; u++) left[4 * v + u] = line[u];
      right_halves[v * kThreads] = {{line[4], line[5], line[6], line[7]}};
    }
    barrier();
    UNROLL for (int v = 0; v < 8; v++) {
      const Quad theirs = right_halves[v * kThreads - (threadIdx.x > 0)];
      UNROLL for (int u = 0; u < 4; u++) left[4 * v + u] += theirs.value[u];
    }
    float upper[4][4];
    UNROLL for (int u = 0; u < 4; u++) {
      synthesise<4>(basis, left + u, line);
      UNROLL for (int v = 0; v < 4; v++) upper[v][u] = line[v];
      lower_halves[u * kThreads] = {{line[4], line[5], line[6], line[7]}};
    }
    barrier();
    if (threadIdx.x == 0 || threadIdx.y == 0) return;
    UNROLL for (int u = 0; u < 4; u++) {
      const Quad theirs = lower_halves[u * kThreads - kAcross];
      UNROLL for (int v = 0; v < 4; v++) upper[v][u] += theirs.value[v];
    }
    UNROLL for (int v = 0; v < 4; v++) {
      UNROLL for (int u = 0; u < 4; u += kRun) {
        Floats<kRun> run;
        UNROLL for (int k = 0; k < kRun; k++) run.value[k] = upper[v][u + k];
        if (unsigned(x + u) < map.width && unsigned(y + v) < map.height) {
          store_floats(map.data + ((y + v) * map.width + x + u), run.value);
        }
      }
    }
    if (frame && frame->count) store(upper, *frame);
  }

  DEVICE void store(const float (&levels)[4][4], const Components& frame) const {
    const Component component(frame, 0);
    with_word_type(frame, [&](auto word) {
      UNROLL for (int k = 0; k < 16; k++) {
        const int across = x + k % 4 - MARGIN, down = y + k / 4 - MARGIN;
        const bool is_inside = unsigned(across) < frame.width && unsigned(down) < frame.height;
        component.store(word, component.address(across, down), levels[k / 4][k % 4], is_inside);
      }
    });
  }

  DEVICE void write_share(float share, const Map& shares) const {
    const bool is_ours = (threadIdx.x > 0 || i == 0) && (threadIdx.y > 0 || j == 0);
    if (is_ours && i < shares.width && j < shares.height) row(shares, j)[i] = share;
  }

  DEVICE float variance(const Noise& noise, const Map& brightness, Scale scale) const {
    const float level = max(brightness_at(brightness, scale, 4 * i, 4 * j), 0.0f);
    const float position = min(sqrt(level * noise.knot_scale), KNOTS - 1.001f);
    const int knot = int(position);
    return noise.by_level[knot] + (position - knot) * (noise.by_level[knot + 1] - noise.by_level[knot]);
  }
};

// Calls `body` with each coefficient's number, its energy, and the sum of the 3×3 energies round it.
// `body` may change that coefficient.
template <class Energy, class Body>
DEVICE void with_neighbours(Energy energy, Body body) {
  float energies[8][8], sums[8][8];
  UNROLL for (int v = -1; v < 8; v++) {
    if (v < 7) {
      float(&next)[8] = energies[v + 1];
      UNROLL for (int u = 0; u < 8; u++) next[u] = energy(8 * (v + 1) + u);
      UNROLL for (int u = 0; u < 8; u++) sums[v + 1][u] = next[u ? u - 1 : 1] + next[u] + next[u < 7 ? u + 1 : 6];
    }
    if (v < 0) continue;
    UNROLL for (int u = 0; u < 8; u++) {
      body(8 * v + u, energies[v][u], sums[v ? v - 1 : 1][u] + sums[v][u] + sums[v < 7 ? v + 1 : 6][u]);
    }
  }
}

// Averages `other` into `block`. A share is the part of one frame's noise variance that a block has
// left. Returns the result's.
DEVICE float blend(const Trust& trust, const Noise& noise, float variance, Block& block, float share,
                   Block& other, float other_share) {
  float total = 0;
  UNROLL for (int k = 0; k < 64; k++) {
    other[k] -= block[k];
    total += other[k] * noise.whitening[k] * other[k];
  }
  const float unit = reciprocal(variance), expected = share + other_share;
  const float own = trust.own * unit, near = trust.near * unit;
  const float base = trust.all * unit * total - trust.allowance * expected;
  float gains = 0;
  const auto difference = [&](int k) { return other[k] * noise.whitening[k] * other[k]; };
  with_neighbours(difference, [&](int k, float energy, float sum) {
    const float drift = trust.drift + trust.slow_drift * (1.0f / (1 + k % 8 * (k % 8) + k / 8 * (k / 8)));
    const float change = max(base + own * energy + near * sum, 0.0f) + drift;
    const float gain = share * reciprocal(expected + change);
    block[k] += gain * other[k];
    gains += gain;
  });
  const float if_independent = share * (1 - gains * (1.0f / 64));
  const float if_same = max(min(share, other_share), if_independent);
  const float novelty = min(total * unit * reciprocal(64 * trust.novelty * expected), 1.0f);
  return if_same + novelty * (if_independent - if_same);
}

DEVICE float left_of(const Noise& noise, float share) { return share * (noise.lingering + noise.freshness * share); }

KERNEL(merge_blocks, 255) {
  SHARED(Quad, shared, kSharedQuads);
  const Place<4> place;
  // All the loads come first, so that the thread waits for them only once.
  Block block, other;
  const bool has_past = exists(p.past_shares);
  const float past_share = has_past ? around(p.past_shares, place.i, place.j) : 1;
  const bool repeats = is_repeat(p.stamp);
  place.load(p.current, block);
  place.load(p.past, other);
  const float variance = place.variance(p.noise, p.brightness, p.scale);
  float share = 1;
  transform(p.basis, block);
  transform(p.basis, other);
  if (repeats) {
    UNROLL for (int k = 0; k < 64; k++) block[k] = other[k];
    share = at(p.past_shares, place.i, place.j);
  } else if (has_past) {
    share = blend(p.past_trust, p.noise, variance, block, share, other, past_share);
  }
  place.write(p.basis, block, shared, p.average);
  place.write_share(share, p.shares);

  NO_UNROLL for (unsigned frame = 0; kLooksAhead && frame < p.later_count; frame++) {
    place.load(p.later[frame], other);
    const float other_share = around(p.later_shares[frame], place.i, place.j);
    transform(p.basis, other);
    share = blend(p.later_trust, p.noise, variance, block, share, other, other_share);
  }
  if (kLooksAhead && exists(p.merged)) {
    place.write(p.basis, block, shared, p.merged);
    place.write_share(share, p.merged_shares);
  }

  const float unit = reciprocal(variance * left_of(p.noise, share));
  const float own = p.threshold.own * unit, near = p.threshold.near * unit;
  const auto energy = [&](int k) { return block[k] * p.noise.whitening[k] * block[k]; };
  // The mean says nothing about its neighbours.
  const auto detail = [&](int k) { return k ? energy(k) : 0.5f * (energy(1) + energy(8)); };
  with_neighbours(detail, [&](int k, float energy, float sum) {
    const float evidence = max(near * sum + (own * energy - p.threshold.allowance), 0.0f);
    if (k) block[k] -= block[k] * reciprocal(1 + evidence * evidence);
  });
  place.write(p.basis, block, shared, p.estimate, &p.frame);
}

KERNEL(wiener_blocks, 168) {
  SHARED(Quad, shared, kSharedQuads);
  const Place<2> place;
  const float variance = place.variance(p.noise, p.brightness, p.scale);
  const float left = variance * p.caution * left_of(p.noise, around(p.shares, place.i, place.j));
  Block block, estimate;
  place.load(p.estimate, estimate);
  place.load(p.merged, block);
  transform(p.basis, estimate);
  transform(p.basis, block);
  UNROLL for (int k = 1; k < 64; k++) {
    const float energy = estimate[k] * p.noise.whitening[k] * estimate[k];
    block[k] *= energy * reciprocal(energy + left);
  }
  place.write(p.basis, block, shared, p.output, &p.frame);
}
