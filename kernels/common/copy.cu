// Copies rows from device memory to device memory, where the driver's own copy may refuse their
// strides, and changes the byte order of 16-bit samples. A thread takes VECTOR_BYTES of one row.
// Source and target may be the same.
#include "samples.h"

KERNEL(copy_rows, 32) {
  const unsigned x = (blockIdx.x * blockDim.x + threadIdx.x) * VECTOR_BYTES;
  const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= p.row_bytes || y >= p.rows) return;
  const u8* from = p.from + (y * p.from_stride + x);
  u8* to = p.to + (y * p.to_stride + x);

  const bool is_aligned = (p.to.address | p.from.address | p.to_stride | p.from_stride) % VECTOR_BYTES == 0;
  if (is_aligned && x + VECTOR_BYTES <= p.row_bytes) {
    Vector<unsigned> words = Vector<unsigned>::load(from);
    if (p.swaps_bytes) {
      UNROLL for (unsigned& word : words.sample) word = (word & 0x00ff00ff) << 8 | (word >> 8 & 0x00ff00ff);
    }
    return words.store(to);
  }
  u8 bytes[VECTOR_BYTES] = {};
  UNROLL for (int i = 0; i < VECTOR_BYTES; i++) if (x + i < p.row_bytes) bytes[i] = from[i ^ p.swaps_bytes];
  UNROLL for (int i = 0; i < VECTOR_BYTES; i++) if (x + i < p.row_bytes) to[i] = bytes[i];
}
