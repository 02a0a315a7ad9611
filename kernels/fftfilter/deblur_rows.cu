// First and last kernel of a solve: two planes ride through the transform as its real and imaginary parts.
// Built once a LENGTH. blockIdx.x counts rows, and blockIdx.y components.
#include "line_fft.h"
#include "deblur.h"

constexpr int kRowsPerBlock = transform_planes_y;
static_assert(transform_planes_x == kLineThreads && invert_planes_y == kRowsPerBlock, "blocks do not suit the FFT");
static_assert(kLineThreads % kStrip == 0, "a thread keeps its place in the strips");

// Where thread t's points are in the spectrum.
struct RowSpectrum {
  Complex *positive, *negative;
  unsigned step_bytes;

  DEVICE RowSpectrum(const DeblurParams& p, unsigned t, unsigned row)
      : positive(p.spectrum + spectrum_index(kLength, p.height, blockIdx.y, 0, t, row)),
        negative(p.spectrum + spectrum_index(kLength, p.height, blockIdx.y, 1, kLineThreads - t, row)),
        step_bytes(kLineThreads * p.height * sizeof(Complex)) {}

  DEVICE Complex& operator[](int j) const {
    return j < kPoints / 2 ? *stepped(positive, step_bytes, j) : *stepped(negative, step_bytes, kPoints - 1 - j);
  }
};

KERNEL(transform_planes, 64) {
  SHARED(Complex, shared, kRowsPerBlock * kLineShared);
  const unsigned t = threadIdx.x, row = blockIdx.x * kRowsPerBlock + threadIdx.y;
  const unsigned first = plane_index(p, blockIdx.y, t, row);
  const float *pull = p.shared_plane + first, *target = p.target + first;

  Complex v[kPoints];
  UNROLL for (int j = 0; j < kPoints; j++) v[j] = {pull[j * kLineThreads], target[j * kLineThreads]};
  line_fft<1>(v, t, shared + threadIdx.y * kLineShared);
  const RowSpectrum spectrum(p, t, row);
  UNROLL for (int j = 0; j < kPoints; j++) put(spectrum[j], v[j]);
  if (t == 0) {
    put(p.spectrum[spectrum_index(kLength, p.height, blockIdx.y, 1, 0, row)], v[0]);
    put(p.spectrum[spectrum_index(kLength, p.height, blockIdx.y, 0, kLength / 2, row)], v[kPoints / 2]);
  }
}

KERNEL(invert_planes, 64) {
  SHARED(Complex, shared, kRowsPerBlock * kLineShared);
  const unsigned t = threadIdx.x, row = blockIdx.x * kRowsPerBlock + threadIdx.y;
  const RowSpectrum spectrum(p, t, row);

  Complex v[kPoints];
  UNROLL for (int j = 0; j < kPoints; j++) v[j] = fetch(spectrum[j]);
  line_inverse_fft<1>(v, t, shared + threadIdx.y * kLineShared);
  const unsigned first = plane_index(p, blockIdx.y, t, row);
  float *sharp = p.sharp + first, *reblurred = p.shared_plane + first;
  UNROLL for (int j = 0; j < kPoints; j++) sharp[j * kLineThreads] = v[j].re, reblurred[j * kLineThreads] = v[j].im;
}
