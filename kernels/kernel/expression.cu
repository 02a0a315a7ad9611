// Applies `evaluate` to an array, or to one plane of a frame, sixteen bytes to a thread.
// src/elements/kernel/plan/source.rs puts the format's constants and the expression before this text.

struct Rows {
  char* output;
  const char* input;
  long long position;  // of an array's first sample in its stream
  unsigned output_stride, input_stride, row_samples, rows;
  int width, height;
  float time;
  int is_aligned, plane, unused;
};

constexpr int kVectorSamples = 16 / sizeof(Sample);

union Vector {
  uint4 words;
  Sample sample[kVectorSamples];
};

__device__ inline Sample encode(Real value) {
#if IS_FLOAT
  return value;
#else
  const Real level = fmin(fmax(value, Real(LOWEST)), Real(HIGHEST));
  if (sizeof(Real) == 8) return __double2ll_rn(level);
  return __float2int_rn(level) * (1 << SHIFT);
#endif
}

__device__ inline Sample apply(const Rows& rows, const Parameters& parameters, Sample sample, unsigned i, int y) {
#if IS_VIDEO
  const int c = COMPONENT_AT(rows.plane, i % PATTERN_SAMPLES + y % PATTERN_ROWS * PATTERN_SAMPLES);
  if (c < 0) return sample;
  return encode(expression_scope::evaluate(sample >> SHIFT, i / PIXEL_SAMPLES, y, c, rows.time, rows.width, rows.height, parameters));
#else
  const long long n = rows.position + i;
  return encode(expression_scope::evaluate(sample, n / CHANNELS, 0, n % CHANNELS, rows.time, rows.width, 1, parameters));
#endif
}

extern "C" __global__ void __launch_bounds__(256) expression(const Rows rows, const Parameters parameters) {
  const unsigned first = (blockIdx.x * blockDim.x + threadIdx.x) * kVectorSamples;
  const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
  if (y >= rows.rows) return;
  const Sample* input = (const Sample*)(rows.input + y * rows.input_stride);
  Sample* output = (Sample*)(rows.output + y * rows.output_stride);

  if (rows.is_aligned && first + kVectorSamples <= rows.row_samples) {
    Vector vector;
    vector.words = *(const uint4*)(input + first);
#pragma unroll
    for (int i = 0; i < kVectorSamples; i++) vector.sample[i] = apply(rows, parameters, vector.sample[i], first + i, y);
    *(uint4*)(output + first) = vector.words;
  } else {
#pragma unroll 1
    for (unsigned i = first; i < first + kVectorSamples && i < rows.row_samples; i++) {
      output[i] = apply(rows, parameters, input[i], i, y);
    }
  }
}
