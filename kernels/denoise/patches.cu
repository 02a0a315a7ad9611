// Notes the spectra of some patches, from which the host works out the noise.
#include "transform.h"

// Takes from the difference of two patches what a shift by a fraction of a sample explains. That is a multiple of the
// slope of their sum, whose noise is independent of the difference's. `STEP` is 1 across and 8 down.
template <int STEP> DEVICE void remove_shift(Block& difference, const Block& sum) {
  const auto slope = [&](int k) {
    const bool has_before = k / STEP % 8 > 0, has_after = k / STEP % 8 < 7;
    return (sum[k + STEP * has_after] - sum[k - STEP * has_before]) * (has_before && has_after ? 0.5f : 1);
  };
  float product = 0, energy = 1e-3f;
  UNROLL for (int k = 0; k < 64; k++) product += difference[k] * slope(k), energy += slope(k) * slope(k);
  const float shift = product / energy;
  UNROLL for (int k = 0; k < 64; k++) difference[k] -= shift * slope(k);
}

// Each thread takes a patch, and each row of the grid another view of it.
KERNEL(note_patches, 255) {
  const Lattice& lattice = p.lattice;
  const int index = blockIdx.x * note_patches_x + threadIdx.x, view = blockIdx.y;
  if (index >= lattice.count[0] * lattice.count[1]) return;
  const int x = lattice.first[0] + index % lattice.count[0] * lattice.pitch[0] / 16;
  const int y = lattice.first[1] + index / lattice.count[0] * lattice.pitch[1] / 16;
  float* const notes = p.notes + index * PATCH_FLOATS;

  Block block;
  UNROLL for (int k = 0; k < 64; k++) block[k] = p.current.data[(y + k / 8) * p.current.width + x + k % 8];
  if (view == 0) {
    int ties = 0;
    UNROLL for (int k = 0; k < 56; k++) ties += block[k] == block[k + 8];
    UNROLL for (int k = 0; k < 64; k++) ties += k % 8 < 7 && block[k] == block[k % 8 < 7 ? k + 1 : k];
    notes[VIEWS * BANDS] = brightness_at(p.brightness, p.scale, x + 4, y + 4);
    notes[VIEWS * BANDS + 1] = ties;
  } else if (view == 1) {
    const Pair motion = exists(p.vectors) ? motion_at(p.vectors, p.cell, p.scale, x + 4, y + 4) : Pair{};
    // Whole samples, since interpolation would smooth the noise.
    int left = x + nearest_integer(motion.value[0]), top = y + nearest_integer(motion.value[1]);
    const auto difference = [&](int k, int left, int top) { return block[k] - at(p.previous, left + k % 8, top + k / 8); };
    float still = 0, moved = 0;
    UNROLL for (int k = 0; k < 64; k++) {
      still += difference(k, x, y) * difference(k, x, y);
      moved += difference(k, left, top) * difference(k, left, top);
    }
    // A regular pattern can mislead the search. Noise alone hardly ever doubles a cost.
    if (moved >= 2 * still) left = x, top = y;
    Block sum;
    UNROLL for (int k = 0; k < 64; k++) {
      sum[k] = 2 * block[k] - difference(k, left, top);
      block[k] = 0.70710678f * difference(k, left, top);
    }
    remove_shift<1>(block, sum);
    remove_shift<8>(block, sum);
  } else {
    UNROLL for (int k = 0; k < 64; k++) block[k] = 0;
    NO_UNROLL for (int line = 0; line < 4; line++) {
      UNROLL for (int k = 0; k < 64; k++) {
        const int i = within(x / 4 - 3 + k % 8, p.current.width / 4), j = within(y / 4 - 3 + k / 8, p.current.height / 4);
        float four[4];
        load_floats(p.current.data + ((4 * j + line) * p.current.width + 4 * i), four);
        block[k] += 0.25f * ((four[0] + four[1]) + (four[2] + four[3]));
      }
    }
  }
  transform(p.basis, block);

  float energies[BANDS] = {};
  UNROLL for (int k = 0; k < 64; k++) energies[band_of(k)] += block[k] * block[k];
  UNROLL for (int band = 0; band < BANDS; band++) notes[view * BANDS + band] = energies[band] * (1.0f / band_size(band));
}
