// The default Gaussian as 17 taps down and 17 across, in one kernel, for bytes alone.
//
// It knows its format and its taps, moves four samples at a time, and repeats the edges' words where the
// plugin mirrors their samples.
#include "harness.h"

__constant__ float taps[kReach + 1];

template <int Spacing>
__device__ float convolved(const float* middle) {
  float sum = taps[0] * middle[0];
#pragma unroll
  for (int i = 1; i <= kReach; i++) sum += taps[i] * middle[-i * Spacing], sum += taps[i] * middle[i * Spacing];
  return sum;
}

// A block reads 256 samples across. Its threads first take 4 columns of `Rows` rows, and then 16 samples of a row.
template <int Samples, int Rows, int Groups>
__global__ __launch_bounds__(64 * Groups) void blur(const unsigned* input, unsigned* output, int words, int height) {
  constexpr int kMargin = kReach * Samples, kKeptWords = 64 - kMargin / 2, kPitch = 65;
  __shared__ float4 tile[Rows * Groups * kPitch];
  const int left = blockIdx.x * kKeptWords, top = blockIdx.y * Rows * Groups;
  const int word = min(max(left + int(threadIdx.x) - kMargin / 4, 0), words - 1), first = top + threadIdx.y * Rows - kReach;

  unsigned packed[Rows + 2 * kReach];
#pragma unroll
  for (int j = 0; j < Rows + 2 * kReach; j++) packed[j] = input[min(max(first + j, 0), height - 1) * words + word];
  float sums[Rows][4];
#pragma unroll
  for (int k = 0; k < 4; k++) {
    float column[Rows + 2 * kReach];
    // A byte under this exponent is that float less 2^23.
#pragma unroll
    for (int j = 0; j < Rows + 2 * kReach; j++) column[j] = __uint_as_float(__byte_perm(packed[j], 0x4b000000, 0x7440 + k)) - 8388608.0f;
#pragma unroll
    for (int j = 0; j < Rows; j++) sums[j][k] = convolved<1>(column + j + kReach);
  }
#pragma unroll
  for (int j = 0; j < Rows; j++) {
    tile[(threadIdx.y * Rows + j) * kPitch + threadIdx.x] = make_float4(sums[j][0], sums[j][1], sums[j][2], sums[j][3]);
  }
  __syncthreads();

  // Eight threads with one piece of eight rows read shared memory without a conflict.
  constexpr int kPieces = kKeptWords / 4;
  for (int task = threadIdx.y * 64 + threadIdx.x; task < kPieces * Rows * Groups; task += 64 * Groups) {
    const int row = task % 8 + task / (8 * kPieces) * 8, piece = task / 8 % kPieces;
    float line[16 + 2 * kMargin];
#pragma unroll
    for (int i = 0; i < 4 + kMargin / 2; i++) {
      const float4 four = tile[row * kPitch + 4 * piece + i];
      line[4 * i] = four.x, line[4 * i + 1] = four.y, line[4 * i + 2] = four.z, line[4 * i + 3] = four.w;
    }
    unsigned bytes[4] = {};
#pragma unroll
    for (int i = 0; i < 16; i++) {
      const unsigned rounded = __float_as_uint(convolved<Samples>(line + kMargin + i) + 8388608.0f);
      bytes[i / 4] = __byte_perm(bytes[i / 4], rounded, 0x4321);
    }
    if (top + row < height && left + 4 * piece < words) {
      *(uint4*)(output + (top + row) * words + left + 4 * piece) = make_uint4(bytes[0], bytes[1], bytes[2], bytes[3]);
    }
  }
}

template <int Samples, int Rows, int Groups>
struct Blur : Filter {
  using Filter::Filter;

  void run(const char* input, char* output) override {
    const int words = plane.stride() / 4, kept = 64 - kReach * Samples / 2;
    const dim3 grid((words + kept - 1) / kept, (plane.height + Rows * Groups - 1) / (Rows * Groups));
    blur<Samples, Rows, Groups><<<grid, dim3(64, Groups)>>>((const unsigned*)input, (unsigned*)output, words, plane.height);
  }
};

template <int Samples>
void offer(Plane plane, Fastest& fastest) {
  fastest.consider(new Blur<Samples, 8, 2>(plane));
  fastest.consider(new Blur<Samples, 8, 4>(plane));
  fastest.consider(new Blur<Samples, 16, 1>(plane));
  fastest.consider(new Blur<Samples, 16, 2>(plane));
}

int main() {
  float values[kReach + 1];
  for (int i = 0; i <= kReach; i++) values[i] = gaussian_tap(i);
  CHECK(cudaMemcpyToSymbol(taps, values, sizeof values));
  serve([](Plane plane, Fastest& fastest) {
    if (plane.sample_bytes != 1 || plane.stride() % 16) return;
    if (plane.samples == 1) offer<1>(plane, fastest);
    if (plane.samples == 2) offer<2>(plane, fastest);
  });
}
