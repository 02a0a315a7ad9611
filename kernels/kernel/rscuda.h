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
  float red_weight, blue_weight;  // in luma; 0 in RGB and Bayer

  // Positions are in pixels of the whole frame, for chroma too. Beyond an edge, the edge repeats.
  __device__ float get(int x, int y, int c = 0) const {
    if (!has(c)) return c == 3 ? maximum : 0;
    const unsigned char* at = address(min(max(x, 0), last_pixel_x(c)), min(max(y, 0), last_pixel_y(c)), c);
    return read(at);
  }

  // Between pixels. Beyond an edge it is black.
  __device__ float interpolate(float x, float y, int c = 0) const {
    if (!has(c)) return get(0, 0, c);
    const Component& part = component[c];
    const float u = x / (1 << part.shift_x), v = y / (1 << part.shift_y), left = floorf(u), top = floorf(v);
    const auto at = [&](int i, int j) {
      const bool is_inside = unsigned(i) <= unsigned(part.last_x) && unsigned(j) <= unsigned(part.last_y);
      return is_inside ? read(part.first + j * part.stride + i * part.pixel_bytes) : part.black;
    };
    const auto in_row = [&](int j) { return at(left, j) + (u - left) * (at(int(left) + 1, j) - at(left, j)); };
    return in_row(top) + (v - top) * (in_row(int(top) + 1) - in_row(top));
  }

  // Rounds and saturates. Does nothing outside the frame. Of the pixels that share a chroma
  // sample, the top left one writes it.
  __device__ void set(int x, int y, int c, float value) const {
    if (is_written_from(x, y, c)) write(address(x, y, c), value);
  }

  __device__ bool is_written_from(int x, int y, int c) const {
    if (!has(c) || x < 0 || y < 0 || x > last_pixel_x(c) || y > last_pixel_y(c)) return false;
    return ((x & ((1 << component[c].shift_x) - 1)) | (y & ((1 << component[c].shift_y) - 1))) == 0;
  }

  // Of grey or Bayer, whatever the pixel's colour. Beyond an edge the frame is mirrored, which keeps that colour.
  __device__ float sample(int x, int y) const {
    const auto mirrored = [](int at, int length) { return min(max(min(abs(at), 2 * length - 2 - abs(at)), at & 1), length - 1); };
    return read(plane[0] + mirrored(y, height) * stride[0] + mirrored(x, width) * sample_bytes);
  }

  __device__ void set_sample(int x, int y, float value) const {
    if (unsigned(x) < unsigned(width) && unsigned(y) < unsigned(height)) write(plane[0] + y * stride[0] + x * sample_bytes, value);
  }

  // Four samples at once, by row and column. `x` and `y` are even.
  __device__ void get_square(int x, int y, float (&levels)[2][2]) const {
    if (x < 0 || y < 0 || x + 1 >= width || y + 1 >= height || !has_aligned(0, 2 * sample_bytes)) {
      for (int k = 0; k < 4; k++) levels[k / 2][k % 2] = sample(x + k % 2, y + k / 2);
      return;
    }
    for (int j = 0; j < 2; j++) {
      const unsigned char* at = plane[0] + ((y + j) * stride[0] + x * sample_bytes);
      const unsigned both = sample_bytes == 1 ? *(const unsigned short*)at : *(const unsigned*)at, bits = 8 * sample_bytes;
      levels[j][0] = (both & ((1 << bits) - 1)) >> shift, levels[j][1] = both >> (bits + shift);
    }
  }

  // Sets four opaque pixels of RGB, YUV or grey from R, G and B, which must lie from 0 to 1. `x` and `y` are even.
  __device__ void set_square(int x, int y, const float3 (&pixels)[2][2]) const {
    // A sum with this has the rounded level in its lowest bits, which is quicker than a conversion.
    const auto rounded = [](float level) { return __float_as_uint(level + 8388608.0f); };
    const auto two_bytes = [&](float a, float b) { return __byte_perm(rounded(a), rounded(b), 0x40); };
    const bool is_whole = x + 1 < width && y + 1 < height && sample_bytes == 1;
    const bool is_rgba = red_weight == 0 && component[0].pixel_bytes == 4 && component[0].first == plane[0] && black() == 0;
    if (is_whole && is_rgba && has_aligned(0, 8)) {
      const auto packed = [&](float3 p) { return __byte_perm(two_bytes(255 * p.x, 255 * p.y), two_bytes(255 * p.z, 255), 0x5410); };
      for (int j = 0; j < 2; j++) *(uint2*)(plane[0] + ((y + j) * stride[0] + 4 * x)) = {packed(pixels[j][0]), packed(pixels[j][1])};
      return;
    }
    const auto level = [&](float3 p, int c) {
      const float luma = p.y + red_weight * (p.x - p.y) + blue_weight * (p.z - p.y);
      if (red_weight == 0) return c == 0 ? p.x : c == 1 ? p.y : p.z;
      return c == 0 ? luma : c == 1 ? (p.z - luma) * (0.5f / (1 - blue_weight)) : (p.x - luma) * (0.5f / (1 - red_weight));
    };
    const auto stored = [&](float3 p, int c) { return black(c) + range(c) * level(p, c); };
    const auto mean = [](float3 a, float3 b) { return float3{(a.x + b.x) / 2, (a.y + b.y) / 2, (a.z + b.z) / 2}; };
    const float3 rows[2] = {mean(pixels[0][0], pixels[0][1]), mean(pixels[1][0], pixels[1][1])}, all = mean(rows[0], rows[1]);
    const bool is_nv12 = red_weight > 0 && component[1].shift_y && component[2].first == plane[1] + 1 && black() > 0;
    if (is_whole && is_nv12 && has_aligned(0, 2) && has_aligned(1, 2)) {
      for (int j = 0; j < 2; j++) *(unsigned short*)(plane[0] + ((y + j) * stride[0] + x)) = two_bytes(stored(pixels[j][0], 0), stored(pixels[j][1], 0));
      *(unsigned short*)(plane[1] + (y / 2 * stride[1] + x)) = two_bytes(stored(all, 1), stored(all, 2));
      return;
    }
#pragma unroll
    for (int k = 0; k < 16; k++) {
      const int i = k % 2, j = k / 2 % 2, c = k / 4;
      const float3 pixel = component[c].shift_y ? all : component[c].shift_x ? rows[j] : pixels[j][i];
      set(x + i, y + j, c, c < 3 ? stored(pixel, c) : maximum);
    }
  }

  // The place of red in each square of a mosaic: 0 and 0 in rggb.
  __device__ int red_x() const { return component[0].first > component[1].first; }
  __device__ int red_y() const { return component[0].first > component[2].first; }

  // The levels from black to white, or across all chroma.
  __device__ float range(int c = 0) const {
    return black() == 0 ? maximum : (maximum + 1) / 256 * (c > 0 && red_weight > 0 ? 224 : 219);
  }

  // The level that a component counts from: black, or for chroma neutral.
  __device__ float black(int c = 0) const { return has(c) ? component[c].black : 0; }

  __device__ bool has(int c) const { return c >= 0 && c < 4 && component[c].first; }

  __device__ int last_pixel_x(int c) const { return component[c].last_x << component[c].shift_x; }
  __device__ int last_pixel_y(int c) const { return component[c].last_y << component[c].shift_y; }

  __device__ bool has_aligned(int index, int bytes) const { return (((size_t)plane[index] | stride[index]) & (bytes - 1)) == 0; }

  __device__ float read(const unsigned char* at) const { return sample_bytes == 1 ? *at : *(const unsigned short*)at >> shift; }

  __device__ void write(unsigned char* at, float value) const {
    const int level = __float2int_rn(fminf(fmaxf(value, 0), maximum));
    if (sample_bytes == 1) *at = level;
    else *(unsigned short*)at = level << shift;
  }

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
