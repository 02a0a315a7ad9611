// Notes the spectra of some patches, from which the host works out the noise.
#include "transform.h"

// The range that a frequency is in, and how many each range has.
COMPILE_TIME int range_of(int frequency) { return frequency < 7 ? (frequency + 1) / 2 : 3; }
COMPILE_TIME int range_size(int range) { return range == 0 ? 1 : range < 3 ? 2 : 3; }

// Each thread takes a patch. The grid's second row takes them from the difference of two frames.
KERNEL(note_patches, 128) {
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
  if (blockIdx.y == 1) {
    const Pair motion = motion_at(p.vectors, p.cell, p.scale, x + 4, y + 4);
    const int left = x + nearest_integer(motion.value[0]), top = y + nearest_integer(motion.value[1]);
    UNROLL for (int k = 0; k < 64; k++) block[k] -= at(p.previous, left + k % 8, top + k / 8);
  }
  transform(p.basis, block);

  float energies[BANDS] = {};
  UNROLL for (int k = 0; k < 64; k++) energies[4 * range_of(k / 8) + range_of(k % 8)] += block[k] * block[k];
  float* const notes = p.notes + (blockIdx.y * count + index) * PATCH_FLOATS;
  UNROLL for (int band = 0; band < BANDS; band++) {
    notes[band] = energies[band] * (1.0f / (range_size(band / 4) * range_size(band % 4)));
  }
  notes[BANDS] = brightness_at(p.brightness, p.scale, x + 4, y + 4);
  notes[BANDS + 1] = ties;
}
