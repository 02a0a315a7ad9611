// The header for new video kernels, which cudakernel supplies to NVRTC:
//
//   #include <rscuda.h>
//   __global__ void invert(Frame in, Frame out, Parameters p) { ... }
//
// src/elements/kernel/gpu/arguments.rs mirrors Frame.
#pragma once

struct Frame {
  // Components 0 to 2 are R, G, B or Y, U, V. Component 3 is alpha, or in Bayer the green in blue's rows.
  struct Component {
    unsigned char* first;  // null if the format has no such component
    int stride, pixel_bytes, shift_x, shift_y;
    float black;
    short last_x, last_y;  // in its own samples
  };

  unsigned char* plane[3];
  int stride[3];  // in bytes
  int width, height;
  int components;  // without alpha: 1 or 3, or 4 in Bayer
  int sample_bytes, shift;
  float maximum;  // 255 at 8 bits, 1023 at 10
  float time;     // stream time in seconds
  long long number;
  Component component[4];

  // Positions are in pixels of the whole frame, for chroma too. Beyond an edge, the edge repeats.
  __device__ float get(int x, int y, int c = 0) const {
    if (!has(c)) return c == 3 ? maximum : 0;
    const unsigned char* at = address(min(max(x, 0), last_pixel_x(c)), min(max(y, 0), last_pixel_y(c)), c);
    return sample_bytes == 1 ? *at : *(const unsigned short*)at >> shift;
  }

  // Rounds and saturates. Does nothing outside the frame. Of the pixels that share a chroma
  // sample, the top left one writes it.
  __device__ void set(int x, int y, int c, float value) const {
    if (!has(c) || x < 0 || y < 0 || x > last_pixel_x(c) || y > last_pixel_y(c)) return;
    if (x % (1 << component[c].shift_x) || y % (1 << component[c].shift_y)) return;
    const int level = __float2int_rn(fminf(fmaxf(value, 0), maximum));
    if (sample_bytes == 1) *address(x, y, c) = level;
    else *(unsigned short*)address(x, y, c) = level << shift;
  }

  // The level that a component counts from: black, or for chroma neutral.
  __device__ float black(int c = 0) const { return has(c) ? component[c].black : 0; }

  __device__ bool has(int c) const { return c >= 0 && c < 4 && component[c].first; }

  __device__ int last_pixel_x(int c) const { return component[c].last_x << component[c].shift_x; }
  __device__ int last_pixel_y(int c) const { return component[c].last_y << component[c].shift_y; }

  __device__ unsigned char* address(int x, int y, int c) const {
    const Component& part = component[c];
    return part.first + (y >> part.shift_y) * part.stride + (x >> part.shift_x) * part.pixel_bytes;
  }
};

// The pixel of this thread. The last blocks reach past the frame, which get and set allow for.
__device__ inline int thread_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int thread_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

// Defines Parameters, with a float for each field of the `parameters` property.
#include <rscuda_parameters.h>
