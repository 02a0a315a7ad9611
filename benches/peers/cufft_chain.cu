// The usual way to filter a frame that is on the device: convert, R2C, multiply, C2R, convert, wait.
//
// Each plane runs at its own size or at a padded one, whichever is faster. Unlike the plugin's, this
// filter wraps round the frame's edges.
#include <cufft.h>

#include <set>

#include "harness.h"

// Four pixels, which a thread moves with wide loads and stores.
template <class Word, int Samples>
struct alignas(Samples == 3 ? 4 : 4 * Samples * sizeof(Word)) Quad {
  Word sample[4][Samples];
};

template <class Word, int Samples>
__global__ void to_floats(const char* frame, Plane plane, float* floats, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, quads = (plane.width + 3) / 4;
  if (4 * x >= width) return;
  const auto quad = ((const Quad<Word, Samples>*)frame)[min(y, plane.height - 1) * quads + min(x, quads - 1)];
  for (int c = 0; c < (Samples == 4 ? 3 : Samples); c++) {
    float* out = floats + (size_t(c) * height + y) * width + 4 * x;
    const float4 values = make_float4(quad.sample[0][c], quad.sample[1][c], quad.sample[2][c], quad.sample[3][c]);
    if (width % 4 == 0) *(float4*)out = values;
    else for (int i = 0; i < 4; i++) if (4 * x + i < width) out[i] = (&values.x)[i];
  }
}

template <class Word, int Samples>
__global__ void to_samples(char* frame, Plane plane, const float* floats, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, quads = (plane.width + 3) / 4;
  if (x >= quads) return;
  Quad<Word, Samples> quad = {};
  for (int c = 0; c < (Samples == 4 ? 3 : Samples); c++) {
    const float* in = floats + (size_t(c) * height + y) * width + 4 * x;
    float4 values = {};
    if (width % 4 == 0) values = *(const float4*)in;
    else for (int i = 0; i < 4; i++) if (4 * x + i < width) (&values.x)[i] = in[i];
    for (int i = 0; i < 4; i++) quad.sample[i][c] = __float2int_rn(fminf(fmaxf((&values.x)[i], 0), Word(-1)));
  }
  ((Quad<Word, Samples>*)frame)[y * quads + x] = quad;
}

__global__ void fill_response(float* response, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
  const float fx = float(x) / width, fy = float(min(y, height - y)) / height;
  if (x <= width / 2) response[y * (width / 2 + 1) + x] = exp2f(-(fx * fx + fy * fy) / (kCutoff * kCutoff)) / width / height;
}

__global__ void multiply(float2* spectrum, const float* response, int bins) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= bins) return;
  float2& bin = spectrum[size_t(blockIdx.y) * bins + i];
  bin = make_float2(bin.x * response[i], bin.y * response[i]);
}

struct Chain : Filter {
  int width, height, bins;
  cufftHandle forward, inverse;
  float *floats, *response;
  float2* spectrum;

  Chain(Plane plane, int width, int height) : Filter(plane), width(width), height(height), bins((width / 2 + 1) * height) {
    int size[] = {height, width};
    CHECK(cufftPlanMany(&forward, 2, size, nullptr, 1, 0, nullptr, 1, 0, CUFFT_R2C, plane.filtered));
    CHECK(cufftPlanMany(&inverse, 2, size, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2R, plane.filtered));
    CHECK(cudaMalloc(&floats, sizeof(float) * width * height * plane.filtered));
    CHECK(cudaMalloc(&spectrum, sizeof(float2) * bins * plane.filtered));
    CHECK(cudaMalloc(&response, sizeof(float) * bins));
    fill_response<<<dim3(width / 256 + 1, height), 128>>>(response, width, height);
  }
  ~Chain() {
    cufftDestroy(forward), cufftDestroy(inverse);
    cudaFree(floats), cudaFree(spectrum), cudaFree(response);
  }

  template <class Word, int Samples>
  void run_as(const char* input, char* output) {
    to_floats<Word, Samples><<<dim3((width + 511) / 512, height), 128>>>(input, plane, floats, width, height);
    CHECK(cufftExecR2C(forward, floats, spectrum));
    multiply<<<dim3((bins + 255) / 256, plane.filtered), 256>>>(spectrum, response, bins);
    CHECK(cufftExecC2R(inverse, spectrum, floats));
    to_samples<Word, Samples><<<dim3((plane.width + 511) / 512, plane.height), 128>>>(output, plane, floats, width, height);
  }

  void run(const char* input, char* output) override {
    switch (10 * plane.sample_bytes + plane.samples) {
      case 11: return run_as<unsigned char, 1>(input, output);
      case 12: return run_as<unsigned char, 2>(input, output);
      case 13: return run_as<unsigned char, 3>(input, output);
      case 14: return run_as<unsigned char, 4>(input, output);
      case 21: return run_as<unsigned short, 1>(input, output);
      case 22: return run_as<unsigned short, 2>(input, output);
      default: CHECK(1);
    }
  }
};

// The size itself, and the next that is a power of two, or that times 3, 5 or 9.
std::set<int> sizes_from(int least) {
  std::set<int> sizes{least};
  for (int size : {1, 3, 5, 9}) {
    while (size < least) size *= 2;
    if (size < 1.3 * least) sizes.insert(size);
  }
  return sizes;
}

int main() {
  serve([](Plane plane, Fastest& fastest) {
    for (int width : sizes_from(plane.width)) {
      for (int height : sizes_from(plane.height)) fastest.consider(new Chain(plane, width, height));
    }
  });
}
