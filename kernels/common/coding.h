// Samples as numbers, rounded as src/samples.rs rounds them. `Params` has shift, lowest and highest.
#pragma once
#include "samples.h"

template <class Sample, class Real>
struct Coding {
  // Only 16-bit video is stored shifted.
  static constexpr bool kShifts = sizeof(Sample) == 2 && Sample(-1) > 0;
  template <class Params>
  static DEVICE Real decode(const Params& p, Sample sample) {
    return kShifts ? sample >> p.shift : sample;
  }
  template <class Params>
  static DEVICE Sample encode(const Params& p, Real value) {
    const int level = nearest_integer(min(max(value, p.lowest), p.highest));
    return kShifts ? level << p.shift : level;
  }
};

template <>
struct Coding<unsigned, double> {
  template <class Params>
  static DEVICE double decode(const Params&, unsigned sample) { return sample; }
  template <class Params>
  static DEVICE unsigned encode(const Params& p, double value) {
    return nearest_unsigned(min(max(value, p.lowest), p.highest));
  }
};

template <>
struct Coding<double, double> {
  template <class Params>
  static DEVICE double decode(const Params&, double sample) { return sample; }
  // Processors differ in which NaN they produce.
  template <class Params>
  static DEVICE double encode(const Params&, double value) {
    const u64 one_nan = 0x7fffffffffffffff;
    if (value != value) memcpy(&value, &one_nan, sizeof value);
    return value;
  }
};

template <>
struct Coding<float, float> {
  template <class Params>
  static DEVICE float decode(const Params&, float sample) { return sample; }
  template <class Params>
  static DEVICE float encode(const Params&, float value) { return value; }
};
