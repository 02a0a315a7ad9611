// The primitives of compute capability 8.0 and later. The test driver swaps this file too.
//
// A word holds two fp16 numbers, the first in its low half. A warp multiplies matrices together. Each lane
// holds a fragment of each, by its `quad` (lane / 4) and its `member` of that (lane % 4):
//
//   A, 16 x 16   a0: row quad,     columns 2 member, + 1      a2: the same row, 8 columns on
//                a1: row quad + 8, columns 2 member, + 1      a3: the same row, 8 columns on
//   B, 16 x 8    b0: column quad,  rows 2 member, + 1         b1: the same column, 8 rows on
//   C, 16 x 8    c[0], c[1]: row quad, columns 2 member, + 1  c[2], c[3]: the same columns of row quad + 8
#pragma once
#include <platform.h>

// C += A B, in float32.
DEVICE void multiply_matrices(float (&c)[4], unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

// The same for the first 8 columns of A and rows of B.
DEVICE void multiply_matrices(float (&c)[4], unsigned a0, unsigned a1, unsigned b0) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a0), "r"(a1), "r"(b0));
}

DEVICE unsigned pack_halves(float low, float high) {
  unsigned word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

DEVICE void unpack_halves(unsigned word, float& low, float& high) {
  asm("{ .reg .b16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high; }"
      : "=f"(low), "=f"(high) : "r"(word));
}

BINARY_PTX(unsigned, "r", subtract_halves, "sub.f16x2")
BINARY_PTX(unsigned, "r", min_halves, "min.f16x2")
BINARY_PTX(unsigned, "r", max_halves, "max.f16x2")

DEVICE void warp_barrier() { asm volatile("bar.warp.sync -1;" ::: "memory"); }
