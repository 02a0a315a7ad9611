// The cuFFT chain's steps with FFTW, each on OMP_NUM_THREADS cores, for 1080p grey. Prints the median microseconds.
#include <fftw3.h>
#include <omp.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

constexpr int kWidth = 1920, kHeight = 1080, kPixels = kWidth * kHeight, kColumns = kWidth / 2 + 1;
constexpr int kFrames = 64;

int main() {
  fftwf_init_threads();
  fftwf_plan_with_nthreads(omp_get_max_threads());
  float* floats = fftwf_alloc_real(kPixels);
  fftwf_complex* spectrum = fftwf_alloc_complex(kColumns * kHeight);
  const fftwf_plan forward = fftwf_plan_dft_r2c_2d(kHeight, kWidth, floats, spectrum, FFTW_MEASURE);
  const fftwf_plan inverse = fftwf_plan_dft_c2r_2d(kHeight, kWidth, spectrum, floats, FFTW_MEASURE);

  std::vector<float> response(kColumns * kHeight);
  for (int i = 0; i < kColumns * kHeight; i++) {
    const double fx = double(i % kColumns) / kWidth, fy = double(std::min(i / kColumns, kHeight - i / kColumns)) / kHeight;
    response[i] = std::exp2(-(fx * fx + fy * fy) / 0.01) / kPixels;
  }
  std::vector<unsigned char> inputs(kFrames * kPixels), outputs(inputs.size());
  std::generate(inputs.begin(), inputs.end(), std::mt19937());

  std::vector<double> times;
  for (int frame = 0; frame < 2 * kFrames; frame++) {
    const unsigned char* input = &inputs[frame % kFrames * kPixels];
    unsigned char* output = &outputs[frame % kFrames * kPixels];
    const auto start = std::chrono::steady_clock::now();
#pragma omp parallel for
    for (int i = 0; i < kPixels; i++) floats[i] = input[i];
    fftwf_execute(forward);
#pragma omp parallel for
    for (int i = 0; i < kColumns * kHeight; i++) spectrum[i][0] *= response[i], spectrum[i][1] *= response[i];
    fftwf_execute(inverse);
#pragma omp parallel for
    for (int i = 0; i < kPixels; i++) output[i] = std::min(std::max(floats[i], 0.0f), 255.0f) + 0.5f;
    times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  printf("%f\n", times[times.size() / 2]);
}
