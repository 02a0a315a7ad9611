// Combines inputs sample by sample, rounded step by step as src/elements/combine/cpu.rs does.
#include "elementwise.h"
#include <combine_interface.h>

constexpr bool kFollowsLuma = LENGTH >= SPECIAL;

// Sixteen bytes, kept as words. Left as samples across a loop, they would be loaded a few at a time.
template <class Sample>
struct Packed {
  typename Vector<Sample>::Words words;

  static DEVICE Packed load(const u8* address) { return {*reinterpret_cast<const decltype(words)*>(address)}; }
  DEVICE Vector<Sample> unpack() const {
    unsigned whole[4];
    UNROLL for (int i = 0; i < 4; i++) whole[i] = opaque(words.word[i]);
    Vector<Sample> vector;
    memcpy(&vector, whole, VECTOR_BYTES);
    return vector;
  }
  static DEVICE Packed pack(const Vector<Sample>& vector) {
    Packed packed;
    memcpy(&packed, &vector, VECTOR_BYTES);
    UNROLL for (int i = 0; i < 4; i++) packed.words.word[i] = opaque(packed.words.word[i]);
    return packed;
  }
  DEVICE void store(u8* address) const { *reinterpret_cast<decltype(words)*>(address) = words; }
};

// IsPlain is for the usual case: two inputs, each of weight 1.
template <class Sample, class Real, bool FollowsLuma = false, bool IsPlain = false>
struct Combiner {
  using Code = Coding<Sample, Real>;
  static constexpr bool kIsInteger = Sample(1) / 2 == 0;
  static constexpr bool kIsLevel = sizeof(Sample) <= 2 && Sample(-1) > 0;
  static constexpr bool kIsByte = kIsLevel && sizeof(Sample) == 1;
  static constexpr int kSamples = Vector<Sample>::kSamples;
  // As the low bits of this float, a level needs no conversion, which is slow.
  static constexpr unsigned kTwoToThe23 = 0x4b000000;
  const CombineParams<Real>& p;

  DEVICE unsigned inputs() const { return IsPlain ? 2 : p.inputs; }
  DEVICE Real weighed(unsigned input, Real value) const { return IsPlain ? value : multiply(p.weight[input], value); }

  DEVICE Real term(unsigned input, Sample sample, Real zero) const {
    if (!kIsLevel) return weighed(input, add(Code::decode(p, sample), -zero));
    return level_term(input, kTwoToThe23 | unsigned(sample) >> (sizeof(Sample) == 2 ? p.shift : 0), zero);
  }

  DEVICE Real level_term(unsigned input, unsigned bits, Real zero) const {
    float offset;
    memcpy(&offset, &bits, sizeof offset);
    return weighed(input, add(Real(offset), -(zero + 8388608)));
  }

  // Of sample `i` of sixteen bytes. A byte gets there in one instruction.
  DEVICE Real term(unsigned input, const Packed<Sample>& packed, int i, Real zero) const {
    if (!kIsByte) return term(input, packed.unpack().sample[i], zero);
    return level_term(input, permute(packed.words.word[i / 4], kTwoToThe23, 0x7440 + i % 4), zero);
  }

  // For levels, the steps of an exact division without its branch for tiny and huge numbers. Where they meet a zero
  // or an infinity, the first guess is right.
  DEVICE Real ratio(Real a, Real b) const {
    if (!IsPlain || !kIsLevel) return divide(a, b);
    const float rough = reciprocal(b), inverse = fused(rough, fused(-b, rough, 1), rough), first = multiply(float(a), inverse);
    const float exact = fused(fused(-b, first, a), inverse, first);
    return exact == exact ? exact : multiply(float(a), rough);
  }

  DEVICE Real step(int operation, Real a, Real b) const {
    if (operation == SUBTRACT) return add(a, -b);
    if (operation == DIFFERENCE && sizeof(Sample) <= 2) return abs(float(add(a, -b)));
    if (operation == DIFFERENCE) return a < b ? add(b, -a) : add(a, -b);
    if (operation == MULTIPLY) return multiply(multiply(a, b), p.per_unit);
    if (operation == DIVIDE) return ratio(multiply(a, p.unit), b);
    if (operation == MINIMUM && sizeof(Sample) <= 2) return min(a, b);
    if (operation == MAXIMUM && sizeof(Sample) <= 2) return max(a, b);
    // A NaN wins, as in NumPy.
    if (operation == MINIMUM) return a <= b || a != a ? a : b;
    if (operation == MAXIMUM) return a >= b || a != a ? a : b;
    return add(a, b);
  }

  // The chroma of what `step` makes of two pixels. Each is given as luma and chroma.
  DEVICE Real step_chroma(int operation, Real luma, Real chroma, Real other_luma, Real other_chroma) const {
    if (operation == MULTIPLY) {
      return multiply(add(multiply(chroma, other_luma), multiply(other_chroma, luma)), p.per_unit);
    }
    const Real result = step(operation, luma, other_luma);
    if (operation != DIVIDE) return result == luma ? chroma : other_chroma;
    return other_luma > 0 ? ratio(add(multiply(chroma, p.unit), -multiply(other_chroma, result)), other_luma) : 0;
  }

  DEVICE Real finish(int operation, Real value, Real constant) const {
    if (operation == AVERAGE) value = inputs() == 2 ? multiply(value, Real(0.5)) : divide(value, Real(p.inputs));
    if (operation == DIVIDE && kIsInteger && value != value) value = 0;
    return add(value, constant);
  }

  DEVICE Sample encode(Real value) const { return kIsByte ? nearest_byte(value) : Code::encode(p, value); }

  DEVICE Packed<Sample> encode(const Real (&values)[kSamples]) const {
    if (!kIsByte) {
      Vector<Sample> samples;
      UNROLL for (int i = 0; i < kSamples; i++) samples.sample[i] = encode(values[i]);
      return Packed<Sample>::pack(samples);
    }
    Packed<Sample> packed;
    const auto two = [&](int i) { return permute(nearest_byte(values[i]), nearest_byte(values[i + 1]), 0x40); };
    UNROLL for (int i = 0; i < kSamples; i += 4) packed.words.word[i / 4] = permute(two(i), two(i + 2), 0x5410);
    return packed;
  }

  // Any alignment and any roles.
  DEVICE void sample(int operation, unsigned x, unsigned y) const {
    const unsigned lane = x % p.period;
    const auto read = [&](unsigned k) { return reinterpret_cast<const Sample*>(p.input[k] + y * p.input_stride[k])[x]; };
    const auto luma_of = [&](unsigned k) {
      const u8* at = p.luma[k] + (y * p.luma_stride[k] + x / p.period * p.luma_step);
      return term(k, *reinterpret_cast<const Sample*>(at), p.black);
    };
    const bool follows_luma = sizeof(Sample) <= 2 && operation >= MULTIPLY && p.role[lane] == FOLLOWS_LUMA;
    const Sample first = read(0);
    Real value = term(0, first, p.zero[lane]), luma = follows_luma ? luma_of(0) : 0;
    NO_UNROLL for (unsigned k = 1; k < inputs(); k++) {
      const Real other = term(k, read(k), p.zero[lane]);
      if (follows_luma) {
        const Real other_luma = luma_of(k);
        value = step_chroma(operation, luma, value, other_luma, other);
        luma = step(operation, luma, other_luma);
      } else {
        value = step(operation, value, other);
      }
    }
    reinterpret_cast<Sample*>(p.output + y * p.output_stride)[x] =
        p.role[lane] == PASSED ? first : encode(finish(operation, value, p.constant[lane]));
  }

  // Rows aligned to 16 bytes, and a period of 1, 2 or 4. With FollowsLuma, chroma lies as in NV12:
  // each pair's luma is at the same place in its own row.
  DEVICE void vector(int operation, unsigned offset, unsigned y) const {
    if (FollowsLuma && (operation < MULTIPLY || operation == AVERAGE)) return;
    const auto read = [&](unsigned k) { return Packed<Sample>::load(p.input[k] + (y * p.input_stride[k] + offset)); };
    const auto read_luma = [&](unsigned k) {
      return FollowsLuma ? Packed<Sample>::load(p.luma[k] + (y * p.luma_stride[k] + offset)) : Packed<Sample>{};
    };
    // A thread spends too long on its sums to keep the memory busy by its own loads.
    UNROLL for (unsigned k = 0; k < 2; k++) {
      const unsigned later = y * p.input_stride[k] + offset + p.bytes_ahead;
      if (threadIdx.x % 8 == 0 && later < (p.rows - 1) * p.input_stride[k] + p.row_samples * sizeof(Sample)) prefetch(p.input[k] + later);
    }
    // The second input is asked for before the first has come.
    const auto first = read(0), first_luma = read_luma(0);
    auto next = read(inputs() > 1), next_luma = read_luma(inputs() > 1);
    Real values[kSamples], lumas[kSamples / 2];
    UNROLL for (int i = 0; i < kSamples; i++) values[i] = term(0, first, i, p.zero[i % 4]);
    UNROLL for (int i = 0; FollowsLuma && i < kSamples; i += 2) lumas[i / 2] = term(0, first_luma, i, p.black);
    NO_UNROLL for (unsigned k = 1; k < inputs(); k++) {
      if (k > 1) next = read(k), next_luma = read_luma(k);
      UNROLL for (int i = 0; i < kSamples; i++) {
        const Real other = term(k, next, i, p.zero[i % 4]), other_luma = term(k, next_luma, i & ~1, p.black);
        values[i] = FollowsLuma ? step_chroma(operation, lumas[i / 2], values[i], other_luma, other) : step(operation, values[i], other);
        if (FollowsLuma && i % 2) lumas[i / 2] = step(operation, lumas[i / 2], other_luma);
      }
    }
    UNROLL for (int i = 0; i < kSamples; i++) values[i] = finish(operation, values[i], p.constant[i % 4]);
    auto result = encode(values);
    UNROLL for (int i = 0; kIsLevel && i < 4; i++) {
      const unsigned passed = p.passed_bits[i % 2];
      result.words.word[i] = (result.words.word[i] & ~passed) | (first.words.word[i] & passed);
    }
    result.store(p.output + (y * p.output_stride + offset));
  }
};

// Each case is compiled for its operation alone.
#define FOR_THE_OPERATION(call, x, y)               \
  switch (p.operation) {                            \
    case ADD: call(ADD, x, y); break;               \
    case SUBTRACT: call(SUBTRACT, x, y); break;     \
    case DIFFERENCE: call(DIFFERENCE, x, y); break; \
    case MULTIPLY: call(MULTIPLY, x, y); break;     \
    case DIVIDE: call(DIVIDE, x, y); break;         \
    case MINIMUM: call(MINIMUM, x, y); break;       \
    case MAXIMUM: call(MAXIMUM, x, y); break;       \
    default: call(AVERAGE, x, y);                   \
  }

template <class Real>
DEVICE void combine_sample(const CombineParams<Real>& p) {
  const unsigned x = thread_x(), y = thread_y();
  const Combiner<Stored, Real> combiner{p};
  if (x < p.row_samples && y < p.rows) FOR_THE_OPERATION(combiner.sample, x, y)
}

template <bool IsPlain, class Real>
DEVICE void combine_vector(const CombineParams<Real>& p) {
  const unsigned x = thread_x() * Vector<Stored>::kSamples, y = thread_y();
  const Combiner<Stored, Real, kFollowsLuma, IsPlain> combiner{p};
  if (y >= p.rows) return;
  if (x + Vector<Stored>::kSamples <= p.row_samples) {
    FOR_THE_OPERATION(combiner.vector, thread_x() * VECTOR_BYTES, y)
  } else {
    NO_UNROLL for (unsigned i = x; i < p.row_samples; i++) combiner.sample(p.operation, i, y);
  }
}

#ifdef combine_samples_params
KERNEL(combine_samples, 42) { combine_sample(p); }
KERNEL(combine_vectors, kFollowsLuma ? 85 : 51) { combine_vector<false>(p); }
KERNEL(combine_plain_vectors, kFollowsLuma ? 51 : 42) { combine_vector<true>(p); }
#else
KERNEL(combine_double_samples, 42) { combine_sample(p); }
KERNEL(combine_double_vectors, 51) { combine_vector<false>(p); }
#endif
