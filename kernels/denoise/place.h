// What both passes do with blocks of 8×8 that lie 4 samples apart.
//
// Each thread takes a whole block, so its transforms need no other thread. Four blocks overlap on each
// sample, and their threads add up through shared memory, in a fixed order. A tile's first row and
// column of threads only serve their neighbours, so tiles overlap by one.
#pragma once
#include "transform.h"

constexpr int kThreads = TILE_ACROSS * TILE_DOWN, kSharedQuads = 12 * kThreads;

// A thread's block. The second pass's lie 2 samples before the first's, so it moves runs of 2 and not 4.
template <int kRun>
struct Place {
  int i = blockIdx.x * (TILE_ACROSS - 1) + threadIdx.x, j = blockIdx.y * (TILE_DOWN - 1) + threadIdx.y;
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
  // `map` may be null if the frame is all that is wanted.
  DEVICE void write(const Basis& basis, const Block& block, Quad* shared, const Map& map,
                    const Components* frame = nullptr) const {
    const int thread = threadIdx.y * TILE_ACROSS + threadIdx.x;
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
      const Quad theirs = lower_halves[u * kThreads - TILE_ACROSS];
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
    const int left = x - MARGIN, top = y - MARGIN;
    const bool is_aligned = (frame.first[0].address | component.stride) % kRun == 0;
    if (frame.pixel_bytes == 1 && is_aligned && left >= 0 && left + 4 <= frame.width) {
      // A store of one byte costs the cache as much as one of a run.
      UNROLL for (int k = 0; k < 16; k += kRun) {
        unsigned run = 0;
        UNROLL for (int u = 0; u < kRun; u++) run += nearest_byte(levels[k / 4][k % 4 + u]) << 8 * u;
        u8* const target = component.first + ((top + k / 4) * int(component.stride) + left + k % 4);
        const bool is_inside = unsigned(top + k / 4) < frame.height;
        if (kRun == 4) store_if(is_inside, reinterpret_cast<u32*>(target), run);
        else store_if(is_inside, reinterpret_cast<u16*>(target), run);
      }
      return;
    }
    with_word_type(frame, [&](auto word) {
      UNROLL for (int k = 0; k < 16; k++) {
        const int across = left + k % 4, down = top + k / 4;
        const bool is_inside = unsigned(across) < frame.width && unsigned(down) < frame.height;
        component.store(word, component.address(across, down), levels[k / 4][k % 4], is_inside);
      }
    });
  }

  // Whether this thread writes its block's entry in such a map.
  DEVICE bool owns(const Map& entries) const {
    return (threadIdx.x > 0 || i == 0) && (threadIdx.y > 0 || j == 0) && i < entries.width && j < entries.height;
  }

  DEVICE State guide(const Channel& channel) const {
    if (!exists(channel.guide)) return fresh_state();
    return state_at(channel.guide, on_guide(4 * i, channel.scale.across) >> 2, on_guide(4 * j, channel.scale.down) >> 2);
  }

  DEVICE float variance(const Channel& channel) const {
    const Noise& noise = channel.noise;
    const float level = max(brightness_at(channel.brightness, channel.scale, 4 * i, 4 * j) - noise.darkest, 0.0f);
    const float position = min(sqrt(level * noise.knot_scale), KNOTS - 1.001f);
    const int knot = int(position);
    return noise.by_level[knot] + (position - knot) * (noise.by_level[knot + 1] - noise.by_level[knot]);
  }
};
