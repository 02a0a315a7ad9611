// The cosine transform, which is the spectrum of a line that goes on mirrored at both ends.
//
// Makhoul's method gets it from an FFT of the line's own length N, of the even samples and then the odd ones
// backwards. Frequencies k and N - k of the one come from the same two of the other, so they are kept as a pair.
// These steps are linear, so they serve two real lines at once, as real and imaginary parts.
#pragma once
#include "complex.h"

// Frequencies k and N - k. Frequency N has no cosine, and N / 2 is paired with itself.
struct Pair {
  Complex low, high;
};

// `shift` is exp(-i pi k / 2N).
DEVICE Pair to_cosines(Pair bins, Complex shift) {
  const Complex low = bins.low * shift, high = bins.high * conjugate(shift);
  return {low + high, times_minus_i(high - low)};
}

// Gives twice the bins, which the gains allow for.
DEVICE Pair from_cosines(Pair cosines, Complex shift) {
  const Complex turned = times_minus_i(cosines.high);
  return {(cosines.low + turned) * conjugate(shift), (cosines.low - turned) * shift};
}

// A response that is not its own mirror image on each axis turns cosines into sines too. The result then has
// two terms if the response is real, and four if not. The sine of frequency k is the cosine of N - k with every
// other sample negated, so a term of sines is one of cosines with each pair exchanged.
DEVICE bool has_sines_across(unsigned term) { return term % 2; }
DEVICE bool has_sines_down(unsigned term) { return term == 1 || term == 2; }
