// Measures and corrects what differs from one column or row to the next. src/elements/fftfilter/filter/plan/correction.rs
// explains both, and src/elements/fftfilter/repair/steps.rs does the same on the CPU. blockIdx.z is the component.
#include "tables.h"

constexpr int kLines = measure_steps_x, kThreadsInLine = measure_steps_y, kPointsEach = STEP_POINTS / kThreadsInLine;

DEVICE bool is_at_limit(const Clipping& clipping, float level) { return (level <= clipping.low) | (level >= clipping.high); }
// Unlike `&&`, it lets the loads for the second go out before those for the first are back.
DEVICE bool both(bool first, bool second) { return first && second; }
// To about six digits, in a tenth of the instructions of a division. `value` must be positive.
DEVICE float rough_reciprocal(float value) { return fast_exp2(-fast_log2(value)); }

struct Sums {
  float weight, value, distance;
};

// blockIdx.y is 1 for ratios.
KERNEL(measure_steps, 80) {
  SHARED(Sums, shared, kLines * kThreadsInLine);
  const unsigned line = blockIdx.x * kLines + threadIdx.x, first = (line < p.count ? line : 0) * p.spacing;
  const unsigned length = p.is_between_rows ? p.input.width : p.input.height;
  const int lines = p.is_between_rows ? p.input.height : p.input.width;
  const unsigned points = length < STEP_POINTS ? length : STEP_POINTS;
  const Component input(p.input, blockIdx.z);
  const unsigned half_pitch = (length << 15) / points, skip = kThreadsInLine % p.spacing;

  float values[kPointsEach], shares[kPointsEach];
  with_word_type(p.input, [&](auto word) {
    const unsigned along = p.is_between_rows ? input.pixel_bytes : input.stride;
    const unsigned across = p.is_between_rows ? input.stride : input.pixel_bytes;
    const auto line_start = [&](int j) {
      const unsigned point = j * kThreadsInLine + threadIdx.y;
      return input.first + (point < points ? (2 * point + 1) * half_pitch >> 16 : 0) * along;
    };
    // No load waits for a branch here.
    float ends[kPointsEach];
    unsigned late = threadIdx.y % p.spacing;
    UNROLL for (int j = 0; j < kPointsEach; j++) {
      const u8* const start = line_start(j) + (first + late) * across;
      const float from = input.load(word, start), to = input.load(word, start + p.spacing * across);
      const float percent = 200 * rough_reciprocal(max(to + from - 2 * p.clipping.low, 4.0f));
      values[j] = (to - from) * (blockIdx.y ? percent : 1), ends[j] = to;
      late = late + skip < p.spacing ? late + skip : late + skip - p.spacing;
    }
    const unsigned before = clamp(first - BAR_FAR, 0, lines - 1) * across, after = clamp(first + BAR_FAR, 0, lines - 1) * across;
    UNROLL for (int j = 0; j < kPointsEach; j++) {
      const auto matches = [&](unsigned offset) { return input.load(word, line_start(j) + offset) == ends[j]; };
      const bool is_blank = values[j] == 0 && (is_at_limit(p.clipping, ends[j]) || both(matches(before), matches(after)));
      shares[j] = (j * kThreadsInLine + threadIdx.y < points) & !is_blank;
    }
  });

  // A sharpness of 0 weighs all points alike.
  const auto weighed = [&](float centre, float sharpness) {
    Sums own{}, all{1e-6f, 0, 0};
    UNROLL for (int j = 0; j < kPointsEach; j++) {
      const float distance = abs(values[j] - centre), far = distance * sharpness;
      const float weight = shares[j] * rough_reciprocal(1 + far * far);
      own.weight += weight, own.value += weight * values[j], own.distance += weight * distance;
    }
    barrier();
    shared[threadIdx.y * kLines + threadIdx.x] = own;
    barrier();
    UNROLL for (int i = 0; i < kThreadsInLine; i++) {
      const Sums& part = shared[i * kLines + threadIdx.x];
      all.weight += part.weight, all.value += part.value, all.distance += part.distance;
    }
    return Sums{all.weight, all.value / all.weight, all.distance / all.weight};
  };
  Sums mean = weighed(0, 0);
  const float usable = mean.weight / points;
  float spread = weighed(mean.value, 0).distance;
  NO_UNROLL for (int round = 0; round < STEP_ROUNDS; round++) {
    mean = weighed(mean.value, 1 / (spread + 0.5f));
    spread = 1.5f * mean.distance;
  }
  if (threadIdx.y > 0 || line >= p.count) return;
  // A choice between the fields themselves would have the struct copied to memory.
  Step *const ratios = p.ratios, *const differences = p.steps, *const steps = blockIdx.y ? ratios : differences;
  steps[blockIdx.z * p.count + line] = Step{mean.value, (spread * spread + 0.1f) / (mean.weight * usable * usable + 1e-6f)};
}

KERNEL(correct_lines, 64) {
  const int width = p.input.width, height = p.input.height;
  const int x = blockIdx.x * correct_lines_x + threadIdx.x, top = blockIdx.y * COPIED_ROWS;
  if (x >= width) return;
  const Component input(p.input, blockIdx.z), output(p.output, blockIdx.z);
  const float column_offset = p.column_offsets[blockIdx.z * width + x];
  with_word_type(p.input, [&](auto word) {
    const auto at = [&](int x, int y) { return float(input.load(word, clamp(x, 0, width - 1), clamp(y, 0, height - 1))); };
    const auto matches = [&](int y, int dx, int dy, float level) {
      return both(at(x - dx, y - dy) == level, at(x + dx, y + dy) == level);
    };
    // The loads that every sample needs come first, so that they overlap.
    float levels[COPIED_ROWS + 2 * BAR_NEAR];
    UNROLL for (int j = 0; j < COPIED_ROWS + 2 * BAR_NEAR; j++) levels[j] = at(x, top + j - BAR_NEAR);
    unsigned even_rows = 0;
    UNROLL for (int j = 0; j < COPIED_ROWS; j++) even_rows |= matches(top + j, BAR_NEAR, 0, levels[j + BAR_NEAR]) << j;
    UNROLL for (int j = 0; j < COPIED_ROWS; j++) {
      const int y = top + j, row = blockIdx.z * height + clamp(y, 0, height - 1);
      float level = levels[j + BAR_NEAR];
      const bool is_even_down = (levels[j] == level) & (levels[j + 2 * BAR_NEAR] == level);
      const float row_offset = is_even_down && matches(y, 0, BAR_FAR, level) ? 0 : p.row_offsets[row];
      const float offset = row_offset + (even_rows >> j & 1 && matches(y, BAR_FAR, 0, level) ? 0 : column_offset);
      if (!(is_at_limit(p.clipping, level) && matches(y, 1, 1, level))) {
        level = (level - p.black) * p.row_gains[row] + (p.black - offset);
      }
      output.store(word, output.address(x, y), level, y < height);
    }
  });
}
