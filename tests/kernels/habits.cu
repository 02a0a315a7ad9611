// Kernels with the habits that a launch must allow for. The stand-in driver runs these as it does the examples.
#include <rscuda.h>
#define X int(blockIdx.x * blockDim.x + threadIdx.x)
#define Y int(blockIdx.y * blockDim.y + threadIdx.y)
using Byte = unsigned char;

// Each of these inverts a frame, given the right launch.

__global__ void columns_from_x(const Byte* in, Byte* out, int width, int height) {
  if (X < width && Y < height) out[Y * width + X] = 255 - in[Y * width + X];
}

__global__ void rows_from_x(const Byte* in, Byte* out, int width, int height) {
  if (X < height && Y < width) out[X * width + Y] = 255 - in[X * width + Y];
}

__global__ void three_to_a_pixel(const Byte* in, Byte* out, int width, int height) {
  if (X < 3 * width && Y < height) out[Y * 3 * width + X] = 255 - in[Y * 3 * width + X];
}

__global__ void channel_from_z(const Byte* in, Byte* out, int width, int height) {
  const int at = (Y * width + X) * 3 + blockIdx.z;
  if (X < width && Y < height && blockIdx.z < 3) out[at] = 255 - in[at];
}

__global__ void block_for_each_pixel(const Byte* in, Byte* out, int width, int) {
  out[blockIdx.y * width + blockIdx.x] = 255 - in[blockIdx.y * width + blockIdx.x];
}

__global__ void block_for_each_row(const Byte* in, Byte* out, int width, int height) {
  for (int x = threadIdx.x; x < width && int(blockIdx.x) < height; x += blockDim.x) {
    out[blockIdx.x * width + x] = 255 - in[blockIdx.x * width + x];
  }
}

__global__ void unchecked_rows(const Byte* in, Byte* out, int width, int) {
  for (int x = threadIdx.x; x < width; x += blockDim.x) out[blockIdx.x * width + x] = 255 - in[blockIdx.x * width + x];
}

__global__ void unchecked_in_place(const Byte*, Byte* out, int width, int) { out[Y * width + X] ^= 255; }

__global__ void unchecked_row_numbers(const Byte*, Byte* out, int width, int) { out[Y * width + X] = Y; }

__global__ void tiles_of_16(const Byte* in, Byte* out, int width, int height) {
  const int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  if (x < width && y < height) out[y * width + x] = 255 - in[y * width + x];
}

__global__ void one_looping_block(const Byte* in, Byte* out, int width, int height) {
  for (int i = threadIdx.x; i < width * height; i += blockDim.x) out[i] = 255 - in[i];
}

__global__ void unchecked_crop(const Byte* in, Byte* out, int width, int) { out[Y * 64 + X] = in[Y * width + X]; }

__global__ void flip_rows_from_x(Byte* p, int width, int height, int bits) {
  if (X < height && Y < width) p[X * width + Y] ^= bits;
}

__global__ void frame_rows_from_x(Frame in, Frame out) { out.set(Y, X, 0, 255 - in.get(Y, X)); }

__global__ void frame_tiles_of_16(Frame in, Frame out) {
  const int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
  out.set(x, y, 0, 255 - in.get(x, y));
}

// Each of these sets a channel of RGBA to 255.

__global__ void first_byte(Byte* p, int n) { if (X < n) p[4 * X] = 255; }
__global__ void last_byte(Byte* p, int n) { if (X < n) p[4 * X + 3] = 255; }
__global__ void whole_pixels(uchar4* p, int n) { if (X < n) p[X].w = 255; }
__global__ void divides_itself(uchar4* p, int n) { if (X < n / 4) p[X].w = 255; }

__global__ void strides_over_pixels(uchar4* p, int n) {
  for (int i = X; i < n; i += gridDim.x * blockDim.x) p[i].w = 255;
}

// These only read.

__global__ void count_alpha(const Byte* p, unsigned* total, int n) { if (X < n) atomicAdd(total, p[4 * X + 3]); }
__global__ void sum_floats(const float* p, float* total, int n) { if (X < n) atomicAdd(total, p[X]); }
__global__ void sum_each_block(const float* p, float* sums, int n) { if (X < n) atomicAdd(&sums[blockIdx.x], p[X]); }
