// out = in + constant + weight * (operand - zero), rounded step by step as src/elements/add/cpu.rs does.
#include "samples.h"
#include <add_interface.h>

template <class Real>
struct Lane {
  Real constant, weight, zero;
};

template <class Real>
DEVICE Lane<Real> lane_of(const AddParams<Real>& p, unsigned index) {
  return {p.constant[index], p.weight[index % 4], p.zero[index % 4]};
}

template <class Sample, class Real>
struct Coding {
  // Only 16-bit video is stored shifted.
  static constexpr bool kShifts = sizeof(Sample) == 2 && Sample(-1) > 0;
  static DEVICE Real decode(const AddParams<Real>& p, Sample sample) {
    return kShifts ? sample >> p.shift : sample;
  }
  static DEVICE Sample encode(const AddParams<Real>& p, Real value) {
    const int level = nearest_integer(smaller(larger(value, p.lowest), p.highest));
    return kShifts ? level << p.shift : level;
  }
};

template <>
struct Coding<unsigned, double> {
  static DEVICE double decode(const AddParams<double>&, unsigned sample) { return sample; }
  static DEVICE unsigned encode(const AddParams<double>& p, double value) {
    return nearest_unsigned(smaller(larger(value, p.lowest), p.highest));
  }
};

template <>
struct Coding<double, double> {
  static DEVICE double decode(const AddParams<double>&, double sample) { return sample; }
  // Processors differ in which NaN they produce.
  static DEVICE double encode(const AddParams<double>&, double value) {
    const u64 one_nan = 0x7fffffffffffffff;
    if (value != value) memcpy(&value, &one_nan, sizeof value);
    return value;
  }
};

template <>
struct Coding<float, float> {
  static DEVICE float decode(const AddParams<float>&, float sample) { return sample; }
  static DEVICE float encode(const AddParams<float>&, float value) { return value; }
};

template <bool HasOperand, class Sample, class Real>
DEVICE Sample add_one(const AddParams<Real>& p, Lane<Real> lane, Sample input, Sample operand) {
  using Code = Coding<Sample, Real>;
  Real sum = add(Code::decode(p, input), lane.constant);
  if (HasOperand) sum = add(sum, multiply(lane.weight, add(Code::decode(p, operand), -lane.zero)));
  return Code::encode(p, sum);
}

// Any alignment, any period, and an operand that wraps.
template <class Sample, class Real>
DEVICE void add_sample(const AddParams<Real>& p, unsigned x, unsigned y) {
  const Lane<Real> lane = lane_of(p, x % p.period);
  const Sample input = reinterpret_cast<const Sample*>(p.input + y * p.input_stride)[x];
  Sample& output = reinterpret_cast<Sample*>(p.output + y * p.output_stride)[x];
  if (p.operand.address) {
    const Sample* operand = reinterpret_cast<const Sample*>(p.operand + y * p.operand_stride);
    output = add_one<true>(p, lane, input, operand[(p.operand_start + x) % p.operand_samples]);
  } else {
    output = add_one<false>(p, lane, input, Sample());
  }
}

template <int Period, bool HasOperand, class Sample, class Real>
DEVICE void add_vector(const AddParams<Real>& p, unsigned x, unsigned y) {
  using Samples = Vector<Sample>;
  const unsigned offset = x * sizeof(Sample);
  Samples values = Samples::load(p.input + (y * p.input_stride + offset)), operands = values;
  if (HasOperand) {
    operands = Samples::load(p.operand + (y * p.operand_stride + p.operand_start * sizeof(Sample) + offset));
  }
  Lane<Real> lanes[Period];
  UNROLL for (int i = 0; i < Period; i++) lanes[i] = lane_of(p, Samples::kSamples % Period ? (x + i) % Period : i);
  UNROLL for (int i = 0; i < Samples::kSamples; i++) {
    values.sample[i] = add_one<HasOperand>(p, lanes[i % Period], values.sample[i], operands.sample[i]);
  }
  values.store(p.output + (y * p.output_stride + offset));
}

// Rows aligned to 16 bytes, a period of 3 or 4, and an operand that does not wrap.
template <class Sample, class Real>
DEVICE void add_vectors(const AddParams<Real>& p, unsigned vector, unsigned y) {
  const unsigned x = vector * Vector<Sample>::kSamples;
  if (x + Vector<Sample>::kSamples > p.row_samples) {
    NO_UNROLL for (unsigned tail = x; tail < p.row_samples; tail++) add_sample<Sample>(p, tail, y);
  } else if (p.period == 4) {
    p.operand.address ? add_vector<4, true, Sample>(p, x, y) : add_vector<4, false, Sample>(p, x, y);
  } else {
    p.operand.address ? add_vector<3, true, Sample>(p, x, y) : add_vector<3, false, Sample>(p, x, y);
  }
}

#define ADD_KERNELS(name, Sample)                                                                      \
  KERNEL(add_samples_##name, 32) {                                                                     \
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y; \
    if (x < p.row_samples && y < p.rows) add_sample<Sample>(p, x, y);                                  \
  }                                                                                                    \
  KERNEL(add_vectors_##name, 42) {                                                                     \
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y; \
    if (y < p.rows) add_vectors<Sample>(p, x, y);                                                      \
  }

ADD_KERNELS(u8, u8)
ADD_KERNELS(u16, u16)
ADD_KERNELS(s16, i16)
ADD_KERNELS(f32, f32)
ADD_KERNELS(u32, u32)
ADD_KERNELS(s32, i32)
ADD_KERNELS(f64, f64)
