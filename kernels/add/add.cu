// out = in + constant + weight * (operand - zero), rounded step by step as src/elements/add/cpu.rs does.
// With a flat field, out = (in - black + weight * (operand - zero)) * gain + constant.
#include "elementwise.h"
#include <add_interface.h>

constexpr bool kHasFlat = LENGTH >= SPECIAL;

template <class Real>
struct Terms {
  Real constant, weight, zero, black;
};

template <class Real>
DEVICE Terms<Real> terms_at(const AddParams<Real>& p, unsigned index) {
  return {p.constant[index], p.weight[index % 4], p.zero[index % 4], p.black[index % 4]};
}

template <bool HasOperand, bool HasGain, class Sample, class Real>
DEVICE Sample add_one(const AddParams<Real>& p, Terms<Real> terms, Sample input, Sample operand, float gain) {
  using Code = Coding<Sample, Real>;
  Real sum = add(Code::decode(p, input), HasGain ? -terms.black : terms.constant);
  if (HasOperand) sum = add(sum, multiply(terms.weight, add(Code::decode(p, operand), -terms.zero)));
  if (HasGain) sum = add(multiply(sum, Real(gain)), terms.constant);
  return Code::encode(p, sum);
}

// Any alignment, any period, and an operand that wraps.
template <bool HasGain, class Sample, class Real>
DEVICE void add_sample(const AddParams<Real>& p, unsigned x, unsigned y) {
  const Terms<Real> terms = terms_at(p, x % p.period);
  const Sample input = reinterpret_cast<const Sample*>(p.input + y * p.input_stride)[x];
  Sample& output = reinterpret_cast<Sample*>(p.output + y * p.output_stride)[x];
  const float gain = HasGain ? reinterpret_cast<const float*>(p.gains + y * p.gain_stride)[x] : 1;
  if (p.operand.address) {
    const Sample* operand = reinterpret_cast<const Sample*>(p.operand + y * p.operand_stride);
    output = add_one<true, HasGain>(p, terms, input, operand[(p.operand_start + x) % p.operand_samples], gain);
  } else {
    output = add_one<false, HasGain>(p, terms, input, Sample(), gain);
  }
}

template <int Period, bool HasOperand, bool HasGain, class Sample, class Real>
DEVICE void add_vector(const AddParams<Real>& p, unsigned x, unsigned y) {
  using Samples = Vector<Sample>;
  const unsigned offset = x * sizeof(Sample);
  Samples values = Samples::load(p.input + (y * p.input_stride + offset)), operands = values;
  if (HasOperand) {
    operands = Samples::load(p.operand + (y * p.operand_stride + p.operand_start * sizeof(Sample) + offset));
  }
  Vector<float> gains[4] = {};
  UNROLL for (int i = 0; HasGain && i < Samples::kSamples; i += 4) {
    gains[i / 4] = Vector<float>::load(p.gains + (y * p.gain_stride + (x + i) * sizeof(float)));
  }
  Terms<Real> pattern[Period];
  UNROLL for (int i = 0; i < Period; i++) pattern[i] = terms_at(p, Samples::kSamples % Period ? (x + i) % Period : i);
  UNROLL for (int i = 0; i < Samples::kSamples; i++) {
    const float gain = gains[i / 4].sample[i % 4];
    values.sample[i] = add_one<HasOperand, HasGain>(p, pattern[i % Period], values.sample[i], operands.sample[i], gain);
  }
  values.store(p.output + (y * p.output_stride + offset));
}

// Rows aligned to 16 bytes, a period of 3 or 4, and an operand that does not wrap.
template <bool HasGain, class Sample, class Real>
DEVICE void add_vector_or_tail(const AddParams<Real>& p, unsigned vector, unsigned y) {
  const unsigned x = vector * Vector<Sample>::kSamples;
  if (x + Vector<Sample>::kSamples > p.row_samples) {
    NO_UNROLL for (unsigned tail = x; tail < p.row_samples; tail++) add_sample<HasGain, Sample>(p, tail, y);
  } else if (p.period == 4) {
    p.operand.address ? add_vector<4, true, HasGain, Sample>(p, x, y) : add_vector<4, false, HasGain, Sample>(p, x, y);
  } else {
    p.operand.address ? add_vector<3, true, HasGain, Sample>(p, x, y) : add_vector<3, false, HasGain, Sample>(p, x, y);
  }
}

#define ADD_KERNELS(samples, vectors)                                                                   \
  KERNEL(samples, 32) {                                                                                 \
    if (thread_x() < p.row_samples && thread_y() < p.rows) add_sample<kHasFlat, Stored>(p, thread_x(), thread_y()); \
  }                                                                                                     \
  KERNEL(vectors, kHasFlat ? 64 : 42) {                                                               \
    if (thread_y() < p.rows) add_vector_or_tail<kHasFlat, Stored>(p, thread_x(), thread_y());         \
  }

#ifdef add_samples_params
ADD_KERNELS(add_samples, add_vectors)
#else
ADD_KERNELS(add_double_samples, add_double_vectors)
#endif
