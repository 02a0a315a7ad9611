// What the peers on the device share: their frames, the check of their output, and the timing.
//
// Each reads one frame a line, as planes of "width height sample-bytes samples-a-pixel samples-filtered",
// and prints the median microseconds, or "none" for a frame that it does not take. All apply the plugin's
// default filter to each plane.
#pragma once

#include <cuda.h>
#include <cudaProfiler.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#define CHECK(call)                                        \
  if (const int status = (call)) {                         \
    fprintf(stderr, "%s failed with %d\n", #call, status); \
    exit(1);                                               \
  }

constexpr size_t kRotatedBytes = 256 << 20;
constexpr float kCutoff = 0.1f;
// The Gaussian's taps reach no further.
constexpr int kReach = 8;

// Keeps the program to as many multiprocessors as the environment says, from before its first call to the runtime.
static const bool is_small = [] {
  const char* const count = getenv("MULTIPROCESSORS");
#if CUDA_VERSION >= 12040
  if (!count) return false;
  CUdevResource all, part;
  CUdevResourceDesc description;
  CUgreenCtx green;
  CUcontext context;
  unsigned parts = 1;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
  CHECK(cuDevSmResourceSplitByCount(&part, &parts, &all, nullptr, 0, atoi(count)));
  CHECK(cuDevResourceGenerateDesc(&description, &part, 1));
  CHECK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  CHECK(cuCtxFromGreenCtx(&context, green));
  CHECK(cuCtxSetCurrent(context));
#else
  CHECK(count != nullptr);
#endif
  return count != nullptr;
}();

struct Plane {
  int width, height, sample_bytes, samples, filtered;
  int quads() const { return (width + 3) / 4; }
  size_t stride() const { return size_t(quads()) * 4 * samples * sample_bytes; }
  size_t bytes() const { return (stride() * height + 255) / 256 * 256; }
};

// For one plane.
struct Filter {
  Plane plane;
  // The rows from the top that are filtered as one picture.
  int whole_rows;

  explicit Filter(Plane plane) : plane(plane), whole_rows(plane.height) {}
  Filter(const Filter&) = delete;
  virtual ~Filter() = default;
  virtual void run(const char* input, char* output) = 0;
};

static char *inputs, *outputs;

inline double gaussian_tap(int distance) {
  const double scale = M_PI * kCutoff / sqrt(M_LN2);
  return scale / sqrt(M_PI) * exp(-scale * scale * distance * distance);
}

// Ends the program unless some of the samples away from the edges are those of a plain convolution.
inline void check_output(Filter& filter) {
  const Plane& plane = filter.plane;
  CHECK(cudaMemset(outputs, 0, plane.bytes()));
  filter.run(inputs, outputs);
  std::vector<unsigned char> input(plane.bytes()), output(plane.bytes());
  CHECK(cudaMemcpy(input.data(), inputs, plane.bytes(), cudaMemcpyDeviceToHost));
  CHECK(cudaMemcpy(output.data(), outputs, plane.bytes(), cudaMemcpyDeviceToHost));
  std::mt19937 random;
  for (int trial = 0; trial < 300; trial++) {
    const int x = kReach + random() % (plane.width - 2 * kReach), sample = random() % plane.filtered;
    const int y = random() % (plane.height / filter.whole_rows) * filter.whole_rows + kReach +
                  random() % (filter.whole_rows - 2 * kReach);
    const auto level = [&](const std::vector<unsigned char>& frame, int dx, int dy) {
      const unsigned char* at = &frame[(y + dy) * plane.stride() + ((x + dx) * plane.samples + sample) * plane.sample_bytes];
      return plane.sample_bytes == 1 ? at[0] : at[0] + 256 * at[1];
    };
    double sum = 0;
    for (int dy = -kReach; dy <= kReach; dy++) {
      for (int dx = -kReach; dx <= kReach; dx++) sum += gaussian_tap(dx) * gaussian_tap(dy) * level(input, dx, dy);
    }
    const bool is_wrong = !(fabs(level(output, 0, 0) - sum) <= (plane.sample_bytes == 1 ? 1 : 65));
    CHECK(is_wrong);
  }
}

inline double median_microseconds(const std::vector<Filter*>& filters, int repeats) {
  size_t frame_bytes = 0;
  for (Filter* filter : filters) frame_bytes += filter->plane.bytes();
  std::vector<double> times;
  for (int i = -5; i < repeats; i++) {
    size_t offset = (i + 5) % (kRotatedBytes / frame_bytes) * frame_bytes;
    const auto start = std::chrono::steady_clock::now();
    for (Filter* filter : filters) {
      filter->run(inputs + offset, outputs + offset);
      offset += filter->plane.bytes();
    }
    CHECK(cudaStreamSynchronize(0));
    if (i >= 0) times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  CHECK(cudaGetLastError());
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

// Keeps the fastest of the filters that it is shown.
struct Fastest {
  std::unique_ptr<Filter> filter;
  double time = 1e99;

  void consider(Filter* candidate) {
    std::unique_ptr<Filter> owned(candidate);
    const double own_time = median_microseconds({candidate}, 21);
    if (own_time < time) time = own_time, filter = std::move(owned);
  }
};

// `offer` shows `Fastest` each way that the peer has to filter a plane.
inline void serve(void (*offer)(Plane, Fastest&)) {
  std::vector<unsigned> noise(kRotatedBytes / 4);
  std::generate(noise.begin(), noise.end(), std::mt19937());
  CHECK(cudaMalloc(&inputs, kRotatedBytes));
  CHECK(cudaMalloc(&outputs, kRotatedBytes));
  CHECK(cudaMemcpy(inputs, noise.data(), kRotatedBytes, cudaMemcpyHostToDevice));

  for (std::string line; getline(std::cin, line);) {
    std::istringstream numbers(line);
    std::vector<Fastest> choices;
    std::vector<Filter*> filters;
    for (Plane p; numbers >> p.width >> p.height >> p.sample_bytes >> p.samples >> p.filtered;) {
      choices.emplace_back();
      offer(p, choices.back());
      filters.push_back(choices.back().filter.get());
    }
    if (std::count(filters.begin(), filters.end(), nullptr)) {
      std::cout << "none" << std::endl;
      continue;
    }
    for (Filter* filter : filters) check_output(*filter);
    if (getenv("ONE_FRAME")) {
      CHECK(cuProfilerStart());
      for (Filter* filter : filters) filter->run(inputs, outputs);
      CHECK(cuProfilerStop());
    }
    std::cout << median_microseconds(filters, 301) << std::endl;
  }
}
