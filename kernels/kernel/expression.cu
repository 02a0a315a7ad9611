// Applies `evaluate` to an array, or to one plane of a frame, sixteen bytes to a thread.
// src/elements/kernel/plan/source.rs puts the format's constants and the expression before this text.

struct Rows {
  char* output;
  const char* input[INPUTS];
  long long position;  // of an array's first sample in its stream
  unsigned output_stride, input_stride[INPUTS], row_samples, rows;
  int width, height;
  float time;
  int is_aligned, plane;
};

#define EACH_INPUT(k) _Pragma("unroll") for (int k = 0; k < INPUTS; k++)

constexpr int kVectorSamples = 16 / sizeof(Sample);

template <class T>
union Vector {
  T sample[kVectorSamples];
  uint4 words[sizeof(T) * kVectorSamples >= 16 ? sizeof(T) * kVectorSamples / 16 : 1];
  uint2 half;
};

__device__ inline Result encode(Real value) {
#if IS_FLOAT
  return value;
#else
  const Real level = fmin(fmax(value, Real(LOWEST)), Real(HIGHEST));
  if (sizeof(Real) == 8) return __double2ll_rn(level);
  return __float2int_rn(level) * (1 << SHIFT);
#endif
}

// `samples` has one from each input.
__device__ inline Result apply(const Rows& rows, const Parameters& parameters, const Sample* samples, unsigned i, int y) {
  Real levels[INPUTS];
#if IS_VIDEO
  const int c = COMPONENT_AT(rows.plane, i % PATTERN_SAMPLES + y % PATTERN_ROWS * PATTERN_SAMPLES);
  if (c < 0) return samples[0];
  EACH_INPUT(k) levels[k] = samples[k] >> SHIFT;
  return encode(expression_scope::evaluate(levels, i / PIXEL_SAMPLES, y, c, rows.time, rows.width, rows.height, parameters));
#else
  const long long n = rows.position + i;
  EACH_INPUT(k) levels[k] = samples[k];
  return encode(expression_scope::evaluate(levels, n / CHANNELS, 0, n % CHANNELS, rows.time, rows.width, 1, parameters));
#endif
}

extern "C" __global__ void __launch_bounds__(256) expression(const Rows rows, const Parameters parameters) {
  const unsigned first = (blockIdx.x * blockDim.x + threadIdx.x) * kVectorSamples;
  const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
  if (y >= rows.rows) return;
  const Sample* input[INPUTS];
  EACH_INPUT(k) input[k] = (const Sample*)(rows.input[k] + y * rows.input_stride[k]);
  Result* output = (Result*)(rows.output + y * rows.output_stride);
  Sample samples[INPUTS];

  if (rows.is_aligned && first + kVectorSamples <= rows.row_samples) {
    Vector<Sample> vectors[INPUTS];
    Vector<Result> results;
    EACH_INPUT(k) vectors[k].words[0] = *(const uint4*)(input[k] + first);
#pragma unroll
    for (int i = 0; i < kVectorSamples; i++) {
      EACH_INPUT(k) samples[k] = vectors[k].sample[i];
      results.sample[i] = apply(rows, parameters, samples, first + i, y);
    }
    if (sizeof(Result) < sizeof(Sample)) *(uint2*)(output + first) = results.half;
#pragma unroll
    for (int i = 0; i < int(sizeof(Result) / sizeof(Sample)); i++) ((uint4*)(output + first))[i] = results.words[i];
  } else {
#pragma unroll 1
    for (unsigned i = first; i < first + kVectorSamples && i < rows.row_samples; i++) {
      EACH_INPUT(k) samples[k] = input[k][i];
      output[i] = apply(rows, parameters, samples, i, y);
    }
  }
}
