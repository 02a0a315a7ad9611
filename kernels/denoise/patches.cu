// Notes the spectra of some patches, from which the host works out the noise.
#include "transform.h"

// The range that a frequency is in, and how many each range has.
COMPILE_TIME int range_of(int frequency) { return frequency < 7 ? (frequency + 1) / 2 : 3; }
COMPILE_TIME int range_size(int range) { return range == 0 ? 1 : range < 3 ? 2 : 3; }

// Each thread takes a patch. The grid's second row takes them from the difference of two frames,
// scaled to the noise of one.
KERNEL(note_patches, 168) {
  const Lattice& lattice = p.lattice;
  const int index = blockIdx.x * note_patches_x + threadIdx.x, count = lattice.count[0] * lattice.count[1];
  if (index >= count) return;
  const int x = lattice.first[0] + index % lattice.count[0] * lattice.pitch[0] / 16;
  const int y = lattice.first[1] + index / lattice.count[0] * lattice.pitch[1] / 16;

  Block block;
  UNROLL for (int k = 0; k < 64; k++) block[k] = p.current.data[(y + k / 8) * p.current.width + x + k % 8];
  int ties = 0;
  UNROLL for (int k = 0; k < 56; k++) ties += block[k] == block[k + 8];
  UNROLL for (int k = 0; k < 64; k++) ties += k % 8 < 7 && block[k] == block[k % 8 < 7 ? k + 1 : k];
  // How much of its noise the previous frame has kept in the highest range, across and down.
  float kept[2] = {1, 1};
  const bool is_difference = blockIdx.y == 1;
  if (is_difference) {
    // A patch that is the same as before has no difference, whatever motion was found.
    bool is_repeated = true;
    UNROLL for (int k = 0; k < 64; k++) {
      const int place = (y + k / 8) * p.current.width + x + k % 8;
      is_repeated &= block[k] == p.previous.data[place];
      block[k] -= p.aligned.data[place];
    }
    UNROLL for (int k = 0; k < 64; k++) block[k] = is_repeated ? 0 : block[k];
    const Pair motion = motion_at(p.vectors, p.cell, p.scale, x + 4, y + 4);
    UNROLL for (int axis = 0; axis < 2; axis++) {
      const float offset = motion.value[axis] - nearest_integer(motion.value[axis]), fraction = max(offset, -offset);
      kept[axis] = 1 - 2 * fraction * (1 - fraction);
    }
  }
  transform(p.basis, block);

  float energies[BANDS] = {};
  UNROLL for (int k = 0; k < 64; k++) energies[4 * range_of(k / 8) + range_of(k % 8)] += block[k] * block[k];
  float* const notes = p.notes + (blockIdx.y * count + index) * PATCH_FLOATS;
  UNROLL for (int band = 0; band < BANDS; band++) {
    const float frames = is_difference ? 1 + (band % 4 == 3 ? kept[0] : 1) * (band / 4 == 3 ? kept[1] : 1) : 1;
    notes[band] = energies[band] * reciprocal(frames * (range_size(band / 4) * range_size(band % 4)));
  }
  notes[BANDS] = brightness_at(p.brightness, p.scale, x + 4, y + 4);
  notes[BANDS + 1] = ties;
}
