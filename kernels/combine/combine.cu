// Combines inputs sample by sample, rounded step by step as src/elements/combine/cpu.rs does.
#include "coding.h"
#include <combine_interface.h>

template <class Sample, class Real>
struct Combiner {
  using Code = Coding<Sample, Real>;
  static constexpr bool kIsInteger = Sample(1) / 2 == 0;
  const CombineParams<Real>& p;

  DEVICE Real term(unsigned input, Sample sample, Real zero) const {
    return multiply(p.weight[input], add(Code::decode(p, sample), -zero));
  }

  template <int Operation>
  DEVICE Real step(Real a, Real b) const {
    if (Operation == SUBTRACT) return add(a, -b);
    if (Operation == DIFFERENCE) return a < b ? add(b, -a) : add(a, -b);
    if (Operation == MULTIPLY) return multiply(multiply(a, b), p.per_unit);
    if (Operation == DIVIDE) return divide(multiply(a, p.unit), b);
    // A NaN wins, as in NumPy.
    if (Operation == MINIMUM) return a <= b || a != a ? a : b;
    if (Operation == MAXIMUM) return a >= b || a != a ? a : b;
    return add(a, b);
  }

  // The chroma of what `step` makes of two pixels. Each is given as luma and chroma.
  template <int Operation>
  DEVICE Real step_chroma(Real luma, Real chroma, Real other_luma, Real other_chroma) const {
    if (Operation == MULTIPLY) {
      return multiply(add(multiply(chroma, other_luma), multiply(other_chroma, luma)), p.per_unit);
    }
    const Real result = step<Operation>(luma, other_luma);
    if (Operation != DIVIDE) return result == luma ? chroma : other_chroma;
    return other_luma > 0 ? divide(add(multiply(chroma, p.unit), -multiply(other_chroma, result)), other_luma) : 0;
  }

  template <int Operation>
  DEVICE Sample finish(Real value, Real constant) const {
    if (Operation == AVERAGE) value = divide(value, Real(p.inputs));
    if (Operation == DIVIDE && kIsInteger && value != value) value = 0;
    return Code::encode(p, add(value, constant));
  }

  // Any alignment and any roles.
  template <int Operation>
  DEVICE void sample(unsigned x, unsigned y) const {
    const unsigned lane = x % p.period;
    const auto read = [&](unsigned k) { return reinterpret_cast<const Sample*>(p.input[k] + y * p.input_stride[k])[x]; };
    const auto luma_of = [&](unsigned k) {
      const u8* at = p.luma[k] + (y * p.luma_stride[k] + x / p.period * p.luma_step);
      return term(k, *reinterpret_cast<const Sample*>(at), p.black);
    };
    const bool follows_luma = sizeof(Sample) <= 2 && Operation >= MULTIPLY && p.role[lane] == FOLLOWS_LUMA;
    const Sample first = read(0);
    Real value = term(0, first, p.zero[lane]), luma = follows_luma ? luma_of(0) : 0;
    NO_UNROLL for (unsigned k = 1; k < p.inputs; k++) {
      const Real other = term(k, read(k), p.zero[lane]);
      if (follows_luma) {
        const Real other_luma = luma_of(k);
        value = step_chroma<Operation>(luma, value, other_luma, other);
        luma = step<Operation>(luma, other_luma);
      } else {
        value = step<Operation>(value, other);
      }
    }
    reinterpret_cast<Sample*>(p.output + y * p.output_stride)[x] =
        p.role[lane] == PASSED ? first : finish<Operation>(value, p.constant[lane]);
  }

  // Rows aligned to 16 bytes, a period of 4, and no sample that follows luma.
  template <int Operation>
  DEVICE void vector(unsigned index, unsigned y) const {
    using Samples = Vector<Sample>;
    const unsigned x = index * Samples::kSamples;
    if (x + Samples::kSamples > p.row_samples) {
      NO_UNROLL for (unsigned tail = x; tail < p.row_samples; tail++) sample<Operation>(tail, y);
      return;
    }
    const auto read = [&](unsigned k) { return Samples::load(p.input[k] + (y * p.input_stride[k] + index * VECTOR_BYTES)); };
    // The second input is asked for before the first has come.
    Samples first = read(0), other = read(p.inputs > 1);
    Real values[Samples::kSamples];
    UNROLL for (int i = 0; i < Samples::kSamples; i++) values[i] = term(0, first.sample[i], p.zero[i % 4]);
    NO_UNROLL for (unsigned k = 1; k < p.inputs; k++) {
      if (k > 1) other = read(k);
      UNROLL for (int i = 0; i < Samples::kSamples; i++) {
        values[i] = step<Operation>(values[i], term(k, other.sample[i], p.zero[i % 4]));
      }
    }
    UNROLL for (int i = 0; i < Samples::kSamples; i++) {
      if (p.role[i % 4] != PASSED) first.sample[i] = finish<Operation>(values[i], p.constant[i % 4]);
    }
    first.store(p.output + (y * p.output_stride + index * VECTOR_BYTES));
  }
};

#define FOR_THE_OPERATION(call, x, y)                   \
  switch (p.operation) {                                \
    case ADD: call<ADD>(x, y); break;                   \
    case SUBTRACT: call<SUBTRACT>(x, y); break;         \
    case DIFFERENCE: call<DIFFERENCE>(x, y); break;     \
    case MULTIPLY: call<MULTIPLY>(x, y); break;         \
    case DIVIDE: call<DIVIDE>(x, y); break;             \
    case MINIMUM: call<MINIMUM>(x, y); break;           \
    case MAXIMUM: call<MAXIMUM>(x, y); break;           \
    default: call<AVERAGE>(x, y);                       \
  }

#define COMBINE_KERNELS(name, Sample, Real)                                                              \
  KERNEL(combine_samples_##name, 42) {                                                                   \
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y; \
    const Combiner<Sample, Real> combiner{p};                                                            \
    if (x < p.row_samples && y < p.rows) FOR_THE_OPERATION(combiner.sample, x, y)                        \
  }                                                                                                      \
  KERNEL(combine_vectors_##name, 51) {                                                                   \
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y; \
    const Combiner<Sample, Real> combiner{p};                                                            \
    if (y < p.rows) FOR_THE_OPERATION(combiner.vector, x, y)                                             \
  }

COMBINE_KERNELS(u8, u8, float)
COMBINE_KERNELS(u16, u16, float)
COMBINE_KERNELS(s16, i16, float)
COMBINE_KERNELS(f32, f32, float)
COMBINE_KERNELS(u32, u32, double)
COMBINE_KERNELS(s32, i32, double)
COMBINE_KERNELS(f64, f64, double)
