// Takes a picture of floats to 16-bit levels and back, as src/elements/fftfilter/arrays.rs does on the CPU.
#include "samples.h"
#include "complex.h"
#include <fftfilter_interface.h>

// Each block sums up its share. NaN and infinity show in the sum.
KERNEL(survey_floats, 32) {
  SHARED(Survey, surveys, survey_floats_x);
  const float first = p.floats[0];
  Survey own{first, first, 0};
  const auto take = [&](Survey other) { own = {min(own.lowest, other.lowest), max(own.highest, other.highest), own.sum + other.sum}; };
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < p.count; i += gridDim.x * blockDim.x) {
    const float value = p.floats[i];
    take({value, value, value - first});
  }
  for (unsigned half = survey_floats_x / 2; half > 0; half /= 2) {
    if (threadIdx.x < 2 * half) surveys[threadIdx.x] = own;
    barrier();
    if (threadIdx.x < half) take(surveys[threadIdx.x + half]);
  }
  if (threadIdx.x == 0) p.surveys[1 + blockIdx.x] = own;
  if (threadIdx.x + blockIdx.x == 0) p.surveys[0] = {first, first, 0};
}

KERNEL(floats_to_levels, 32) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < p.count) p.levels[i] = nearest_integer(min(max((p.floats[i] - p.middle) * p.factor + MIDDLE_LEVEL, 0.0f), 65535.0f));
}

KERNEL(levels_to_floats, 32) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= p.count) return;
  const float level = int(p.levels[i]) - MIDDLE_LEVEL;
  p.floats[i] = level * p.factor + p.middle;
  if (level > p.limit || -level > p.limit) *p.has_clipped = 1;
}
