// out = in + constant + weight * (operand - zero), rounded step by step as src/cpu/add.rs does.
#include <platform.h>

template <class Real>
struct AddParams {
  Global<char> output;
  Global<const char> input;
  Global<const char> operand;  // may be null
  unsigned output_stride, input_stride, operand_stride;
  unsigned row_samples, rows;
  unsigned operand_start, operand_samples;  // a row reads the operand from here, round and round
  unsigned shift;
  unsigned period;  // a row's samples take the entries below in turn
  Real lowest, highest;
  Real weight[4], zero[4], constant[64];
};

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

// Sixteen bytes that move in one instruction.
template <class Sample>
struct Vector {
  static constexpr int kSamples = 16 / sizeof(Sample);
  struct alignas(16) Words {
    unsigned word[4];
  };
  Sample sample[kSamples];

  static DEVICE Vector load(const char* address) {
    const Words words = *reinterpret_cast<const Words*>(address);
    Vector vector;
    memcpy(&vector, &words, 16);
    return vector;
  }
  DEVICE void store(char* address) const {
    Words words;
    memcpy(&words, this, 16);
    *reinterpret_cast<Words*>(address) = words;
  }
};

template <int Period, bool HasOperand, class Sample, class Real>
DEVICE void add_vector(const AddParams<Real>& p, unsigned x, unsigned y) {
  using Samples = Vector<Sample>;
  const unsigned offset = x * sizeof(Sample);
  Samples values = Samples::load(p.input + (y * p.input_stride + offset)), operands = values;
  if (HasOperand) {
    operands = Samples::load(p.operand + (y * p.operand_stride + p.operand_start * sizeof(Sample) + offset));
  }
  Lane<Real> lanes[Period];
  UNROLL for (int i = 0; i < Period; i++) lanes[i] = lane_of(p, Period == 4 ? i : (x + i) % Period);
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

#define ADD_KERNELS(name, Sample, Real)                                                                \
  KERNEL(add_samples_##name, AddParams<Real>, 256, 8) {                                                \
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y; \
    if (x < p.row_samples && y < p.rows) add_sample<Sample>(p, x, y);                                  \
  }                                                                                                    \
  KERNEL(add_vectors_##name, AddParams<Real>, 256, 6) {                                                \
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y; \
    if (y < p.rows) add_vectors<Sample>(p, x, y);                                                      \
  }

ADD_KERNELS(u8, unsigned char, float)
ADD_KERNELS(u16, unsigned short, float)
ADD_KERNELS(s16, short, float)
ADD_KERNELS(s32, int, double)
ADD_KERNELS(f32, float, float)
