// The element-wise product of a stream and a file, wrapping at 32 bits.
//! input-caps: application/octet-stream; audio/x-raw,format=S32LE
//! sample-format: s32
//! arguments: out, in, file:b.u32, count, position, length
//! parameters: p,length=16777216
#include <stdint.h>

extern "C" __global__ void multiply(uint32_t* product, const uint32_t* a, const uint32_t* b,
                                    uint32_t count, uint64_t position, uint64_t length) {
  const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
  // `a` is this buffer alone but `b` is the whole file, so `position` keeps them in step.
  if (i < count && position + i < length) product[i] = a[i] * b[position + i];
}
