// Fills the scratch memory on which a user's kernel is tried, and counts what the kernel has changed.
#include <platform.h>

#include "types.h"

#include <kernel_interface.h>

DEVICE unsigned word_for(const Filling& filling, unsigned index) {
  if (filling.source.address) return filling.source[index];
  unsigned noise = (unsigned(filling.words.address / 4) + index) * 0x9e3779b1u;
  noise = (noise ^ noise >> 15) * 0x85ebca6bu;
  return ((noise ^ noise >> 13) & filling.mask) | filling.set;
}

KERNEL(fill_words, 32) {
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < p.count; i += gridDim.x * blockDim.x) {
    p.words[i] = word_for(p, i);
  }
}

KERNEL(count_unlike_words, 32) {
  unsigned unlike = 0;
  const unsigned first = (blockIdx.x * blockDim.x + threadIdx.x + 1) * p.step - 1;
  for (unsigned i = first; i < p.filling.count; i += gridDim.x * blockDim.x * p.step) {
    unlike += p.filling.words[i] - word_for(p.filling, i) + p.tolerance > 2 * p.tolerance;
  }
  if (unlike) atomic_add(p.total, unlike);
}
