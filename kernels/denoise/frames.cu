// From a frame's components to canvases of floats, and back.
#include "maps.h"

// Each thread takes 2×2 samples, so a block of them can halve its square three times.
KERNEL(load_canvases, 64) {
  constexpr int kSide = load_canvases_x;
  SHARED(float, halved, kSide * kSide + kSide * kSide / 4);
  const int column = blockIdx.x * kSide + threadIdx.x, line = blockIdx.y * kSide + threadIdx.y;
  const int x = 2 * column, y = 2 * line, width = p.channels[0].width;
  const bool is_inside = x < width && y < p.channels[0].height;

  float levels[MOST_COMPONENTS][4] = {};
  UNROLL for (int c = 0; c < MOST_COMPONENTS; c++) {
    if (c >= p.count || !is_inside) break;
    const Components& all = p.components[c];
    const Component component(all, 0);
    unsigned columns[2] = {unsigned(x - MARGIN), unsigned(x + 1 - MARGIN)};
    unsigned rows[2] = {unsigned(y - MARGIN), unsigned(y + 1 - MARGIN)};
    if (columns[1] >= all.width || rows[1] >= all.height) {
      UNROLL for (int i = 0; i < 2; i++) {
        columns[i] = mirror(columns[i], all.width);
        rows[i] = mirror(rows[i], all.height);
      }
    }
    with_word_type(all, [&](auto word) {
      UNROLL for (int i = 0; i < 4; i++) levels[c][i] = component.load(word, columns[i % 2], rows[i / 2]);
    });
  }

  // The first blocks find a difference, which spares the later ones the comparison.
  const bool compares = exists(p.previous[0]) && is_repeat(p.stamp);
  bool differs = !exists(p.previous[0]) && x + y == 0;
  float mean = 0;
  UNROLL for (int channel = 0; channel < MOST_COMPONENTS; channel++) {
    if (channel >= p.count || !is_inside) break;
    float mixed[4] = {};
    UNROLL for (int i = 0; i < 4; i++) {
      UNROLL for (int c = 0; c < MOST_COMPONENTS; c++) mixed[i] += p.mix[4 * channel + c] * levels[c][i];
    }
    float* const first = p.channels[channel].data + (y * width + x);
    store_floats(first, Pair{{mixed[0], mixed[1]}}.value);
    store_floats(first + width, Pair{{mixed[2], mixed[3]}}.value);
    if (compares) {
      const float* const before = p.previous[channel].data + (y * width + x);
      UNROLL for (int i = 0; i < 4; i++) differs |= mixed[i] != before[i / 2 * width + i % 2];
    }
    if (channel == 0) mean = 0.25f * ((mixed[0] + mixed[1]) + (mixed[2] + mixed[3]));
  }
  if (differs) p.stamp.mark[0] = p.stamp.frame;
  if (!p.has_pyramid) return;

  float* square = halved;
  UNROLL for (int level = 0; level < HALVINGS; level++) {
    const int side = kSide >> level;
    const bool takes_part = threadIdx.x < side && threadIdx.y < side;
    if (level > 0) {
      barrier();
      if (takes_part) {
        const float* const four = square + 2 * (threadIdx.y * 2 * side + threadIdx.x);
        mean = 0.25f * ((four[0] + four[1]) + (four[2 * side] + four[2 * side + 1]));
      }
      square += 4 * side * side;
    }
    if (!takes_part) continue;
    if (level + 1 < HALVINGS) square[threadIdx.y * side + threadIdx.x] = mean;
    const Map& map = p.pyramid[level];
    const int across = blockIdx.x * side + threadIdx.x, down = blockIdx.y * side + threadIdx.y;
    if (across < map.width && down < map.height) map.data[down * map.width + across] = mean;
  }
}

// Each thread takes four samples of a row.
KERNEL(store_canvases, 64) {
  const int x = 4 * (blockIdx.x * store_canvases_x + threadIdx.x), y = blockIdx.y * store_canvases_y + threadIdx.y;
  const int width = p.channels[0].width;
  if (x + MARGIN >= width || y + MARGIN >= p.channels[0].height) return;

  float channels[MOST_COMPONENTS][4] = {};
  UNROLL for (int channel = 0; channel < MOST_COMPONENTS; channel++) {
    if (channel >= p.count) continue;
    load_floats(p.channels[channel].data + ((y + MARGIN) * width + x + MARGIN), channels[channel]);
  }
  UNROLL for (int c = 0; c < MOST_COMPONENTS; c++) {
    if (c >= p.count) continue;
    const Components& all = p.components[c];
    const Component component(all, 0);
    with_word_type(all, [&](auto word) {
      UNROLL for (int i = 0; i < 4; i++) {
        float level = 0;
        UNROLL for (int channel = 0; channel < MOST_COMPONENTS; channel++) {
          level += p.mix[4 * channel + c] * channels[channel][i];
        }
        component.store(word, component.address(x + i, y), level, x + i < all.width && y < all.height);
      }
    });
  }
}
