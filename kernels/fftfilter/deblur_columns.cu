// Middle kernel of a solve, in place. Built once a LENGTH. blockIdx.x counts strips, and blockIdx.y components.
//
// A column and the conjugate of its negative transform to pull + i target and pull - i target. So a thread takes both,
// and sends back sharp + i reblurred and sharp - i reblurred.
#include "line_fft.h"
#include "deblur.h"

static_assert(solve_columns_x == kStrip && solve_columns_y == kLineThreads, "the block does not suit the FFT");

// One axis's share of the Laplacian's response.
DEVICE float roughness(float frequency) {
  const float chord = 2 * fast_sin(3.14159265f * frequency);
  return chord * chord;
}

KERNEL(solve_columns, 80) {
  SHARED(Complex, shared, kStrip * kLineShared);
  // The last strip has one column. Its other threads repeat that, and write where nothing reads.
  const unsigned t = threadIdx.y, own = blockIdx.x * kStrip + threadIdx.x, x = umin(own, p.width / 2);
  Complex* const positive = p.spectrum + spectrum_index(p.width, kLength, blockIdx.y, 0, x, t);
  Complex* const negative = p.spectrum + spectrum_index(p.width, kLength, blockIdx.y, 1, x, t);
  constexpr int kStep = kLineThreads * kStrip;

  Complex plus[kPoints], minus[kPoints];
  UNROLL for (int j = 0; j < kPoints; j++) plus[j] = fetch(positive[j * kStep]);
  UNROLL for (int j = 0; j < kPoints; j++) minus[j] = conjugate(fetch(negative[j * kStep]));
  // The gains are next wanted between two barriers, where a wait for them would hold up the block.
  UNROLL for (int y = 0; y < kLength; y += 4 * kLineThreads) prefetch(p.psf.values + ((x * kLength + y + 4 * t) << p.psf.is_complex));
  line_fft<kStrip>(plus, t, shared + threadIdx.x);
  barrier();
  line_fft<kStrip>(minus, t, shared + threadIdx.x);

  const float across = roughness(x * reciprocal(p.width)), scale = reciprocal(2.0f * p.width * kLength);
  UNROLL for (int j = 0; j < kPoints; j++) {
    const unsigned y = t + j * kLineThreads;
    const Complex psf = entry_at(p.psf, x, y);
    const float weight = p.round.weight * (1 - p.round.relief * min(power(psf), 1.0f));
    const float stiffness = power(psf) + weight * (across + roughness(float(t) / kLength + float(j) / kPoints));
    const Complex pull = plus[j] + minus[j], target = times_minus_i(plus[j] - minus[j]);
    const Complex sharp = (conjugate(psf) * target + pull) * (scale * reciprocal(stiffness));
    const Complex turned = times_minus_i(sharp * psf);
    plus[j] = sharp - turned, minus[j] = sharp + turned;
  }

  barrier();
  line_inverse_fft<kStrip>(plus, t, shared + threadIdx.x);
  UNROLL for (int j = 0; j < kPoints; j++) put(positive[j * kStep + (own - x)], plus[j]);
  barrier();
  line_inverse_fft<kStrip>(minus, t, shared + threadIdx.x);
  UNROLL for (int j = 0; j < kPoints; j++) put(negative[j * kStep + (own - x)], conjugate(minus[j]));
}
