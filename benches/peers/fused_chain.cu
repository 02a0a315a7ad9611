// A whole-frame filter in three kernels of cuFFTDx: bytes to row spectra; columns forward, multiply and back;
// row spectra to bytes. Two halves of a grey plane, or U and V, ride as real and imaginary parts.
//
// It has two advantages over the plugin. It wraps round the edges, and it takes a frame of about the same
// area at a friendly size: 4096×2048 for 4K, and 2048×1152 for 1080p.
#include <cufftdx.hpp>

#include "harness.h"

using namespace cufftdx;

template <int Length, int Lines, fft_direction Way>
using Fft = decltype(Block() + Size<Length>() + Type<fft_type::c2c>() + Direction<Way>() + Precision<float>() +
                     ElementsPerThread<Length % 9 ? 16 : 24>() + FFTsPerBlock<Lines>() + SM<10 * CAPABILITY>());

// Spectra lie in strips of columns, so that the column kernel reads one run of memory.
template <int Height, int Strip>
__device__ unsigned place(unsigned x, unsigned y) { return (x / Strip * Height + y) * Strip + x % Strip; }

template <class Rows, int Height, int Strip, bool IsPairs>
__global__ __launch_bounds__(Rows::max_threads_per_block) void rows_forward(const unsigned char* frame, float2* spectra) {
  constexpr int kWidth = size_of<Rows>::value;
  extern __shared__ __align__(16) unsigned char shared[];
  typename Rows::value_type points[Rows::storage_size];
  for (int i = 0; i < Rows::elements_per_thread; i++) {
    const unsigned at = blockIdx.x * kWidth + threadIdx.x + i * Rows::stride;
    const uchar2 pair = IsPairs ? ((const uchar2*)frame)[at] : make_uchar2(frame[at], frame[at + kWidth * Height]);
    points[i].x = pair.x, points[i].y = pair.y;
  }
  Rows().execute(points, shared);
  for (int i = 0; i < Rows::elements_per_thread; i++) {
    spectra[place<Height, Strip>(threadIdx.x + i * Rows::stride, blockIdx.x)] = {points[i].x, points[i].y};
  }
}

template <class Rows, int Height, int Strip, bool IsPairs>
__global__ __launch_bounds__(Rows::max_threads_per_block) void rows_back(const float2* spectra, unsigned char* frame) {
  constexpr int kWidth = size_of<Rows>::value;
  extern __shared__ __align__(16) unsigned char shared[];
  typename Rows::value_type points[Rows::storage_size];
  for (int i = 0; i < Rows::elements_per_thread; i++) {
    const float2 point = __ldcs(spectra + place<Height, Strip>(threadIdx.x + i * Rows::stride, blockIdx.x));
    points[i].x = point.x, points[i].y = point.y;
  }
  Rows().execute(points, shared);
  const auto byte = [](float level) { return (unsigned char)__float2uint_rn(fminf(level, 255)); };
  for (int i = 0; i < Rows::elements_per_thread; i++) {
    const unsigned at = blockIdx.x * kWidth + threadIdx.x + i * Rows::stride;
    if (IsPairs) ((uchar2*)frame)[at] = make_uchar2(byte(points[i].x), byte(points[i].y));
    else frame[at] = byte(points[i].x), frame[at + kWidth * Height] = byte(points[i].y);
  }
}

// cuFFTDx wants a warp along each column, so the strip is transposed through shared memory both ways.
template <class Forward, class Inverse, int Strip>
__global__ __launch_bounds__(Forward::max_threads_per_block) void filter_columns(float2* spectra, const float* response) {
  constexpr int kHeight = size_of<Forward>::value, kPitch = kHeight + 16 / Strip, kEach = Forward::elements_per_thread;
  extern __shared__ __align__(16) unsigned char shared[];
  const unsigned thread = threadIdx.y * Forward::stride + threadIdx.x;
  float2* const strip = spectra + blockIdx.x * Strip * kHeight + thread;
  float2* const by_rows = (float2*)shared + thread % Strip * kPitch + thread / Strip;
  float2* const column = (float2*)shared + threadIdx.y * kPitch + threadIdx.x;
  const float* const gains = response + (blockIdx.x * Strip + threadIdx.y) * kHeight + threadIdx.x;

  typename Forward::value_type points[Forward::storage_size];
  for (int i = 0; i < kEach; i++) by_rows[i * Forward::stride] = strip[i * Strip * Forward::stride];
  __syncthreads();
  for (int i = 0; i < kEach; i++) {
    const float2 point = column[i * Forward::stride];
    points[i].x = point.x, points[i].y = point.y;
  }
  __syncthreads();
  Forward().execute(points, shared);
  for (int i = 0; i < kEach; i++) points[i] *= __ldcs(gains + i * Forward::stride);
  __syncthreads();
  Inverse().execute(points, shared);
  __syncthreads();
  for (int i = 0; i < kEach; i++) column[i * Forward::stride] = {points[i].x, points[i].y};
  __syncthreads();
  for (int i = 0; i < kEach; i++) strip[i * Strip * Forward::stride] = by_rows[i * Forward::stride];
}

__global__ void fill_response(float* response, int width, int height) {
  const int x = blockIdx.x, y = threadIdx.x;
  const float fx = float(min(x, width - x)) / width, fy = float(min(y, height - y)) / height;
  response[x * height + y] = exp2f(-(fx * fx + fy * fy) / (kCutoff * kCutoff)) / width / height;
}

// The sizes are in complex points.
template <int Width, int Height, int Strip, bool IsPairs>
struct Chain : Filter {
  using Rows = Fft<Width, 1, fft_direction::forward>;
  using RowsBack = Fft<Width, 1, fft_direction::inverse>;
  using Columns = Fft<Height, Strip, fft_direction::forward>;
  using ColumnsBack = Fft<Height, Strip, fft_direction::inverse>;
  static constexpr size_t kShared = std::max<size_t>(Columns::shared_memory_size, (Strip * Height + 16) * sizeof(float2));
  float2* spectra;
  float* response;

  Chain() : Filter({Width, IsPairs ? Height : 2 * Height, 1, 1 + IsPairs, 1 + IsPairs}) {
    whole_rows = Height;
    CHECK(cudaMalloc(&spectra, sizeof(float2) * Width * Height));
    CHECK(cudaMalloc(&response, sizeof(float) * Width * Height));
    fill_response<<<Width, Height>>>(response, Width, Height);
    CHECK(cudaFuncSetAttribute(filter_columns<Columns, ColumnsBack, Strip>, cudaFuncAttributeMaxDynamicSharedMemorySize, kShared));
  }
  ~Chain() { cudaFree(spectra), cudaFree(response); }

  void run(const char* input, char* output) override {
    rows_forward<Rows, Height, Strip, IsPairs><<<Height, Rows::block_dim, Rows::shared_memory_size>>>((const unsigned char*)input, spectra);
    filter_columns<Columns, ColumnsBack, Strip><<<Width / Strip, Columns::block_dim, kShared>>>(spectra, response);
    rows_back<RowsBack, Height, Strip, IsPairs><<<Height, Rows::block_dim, RowsBack::shared_memory_size>>>(spectra, (unsigned char*)output);
  }
};

template <int Width, int Height, bool IsPairs>
void offer(Fastest& fastest) {
  fastest.consider(new Chain<Width, Height, 4, IsPairs>);
  fastest.consider(new Chain<Width, Height, 8, IsPairs>);
}

int main() {
  serve([](Plane plane, Fastest& fastest) {
    const auto is = [&](int width, int height, int samples) {
      return plane.width == width && plane.height == height && plane.samples == samples && plane.sample_bytes == 1;
    };
    if (is(3840, 2160, 1)) offer<4096, 1024, false>(fastest);
    if (is(1920, 1080, 2)) offer<2048, 1024, true>(fastest);
    if (is(1920, 1080, 1)) offer<2048, 576, false>(fastest);
    if (is(960, 540, 2)) offer<1024, 576, true>(fastest);
  });
}
