// How the filter kernels see a frame. src/cuda/filter/params.rs mirrors these structs.
#pragma once
#include "complex.h"

using u8 = unsigned char;
using u16 = unsigned short;
using u64 = unsigned long long;

// Up to three components of one size and encoding, such as R, G and B, or one field of U and V.
struct Components {
  Global<u8> first[3];
  unsigned stride[3];
  unsigned count;
  int width, height;
  unsigned pixel_bytes;
  unsigned sample_bytes;
  unsigned shift;
  float maximum;
};

// One of them.
struct Component {
  u8* first;
  unsigned stride, pixel_bytes, shift;
  float maximum;

  DEVICE Component(const Components& all, unsigned index)
      : first(all.first[index]),
        stride(all.stride[index]),
        pixel_bytes(all.pixel_bytes),
        shift(all.shift),
        maximum(all.maximum) {}

  // `x` and `y` may lie outside, so long as nothing is loaded or stored there.
  DEVICE u8* address(int x, int y) const { return first + (y * int(stride) + x * int(pixel_bytes)); }

  DEVICE unsigned load(u8, const u8* at) const { return *at; }
  DEVICE unsigned load(u16, const u8* at) const { return *reinterpret_cast<const u16*>(at) >> shift; }
  template <class Word>
  DEVICE unsigned load(Word word, unsigned x, unsigned y) const {
    return load(word, first + (y * stride + x * pixel_bytes));
  }

  // Rounds and saturates.
  DEVICE void store(u8, u8* at, float value, bool is_wanted = true) const {
    store_if(is_wanted, at, nearest_byte(value));
  }
  DEVICE void store(u16, u8* at, float value, bool is_wanted = true) const {
    const unsigned level = nearest_integer(smaller(larger(value, 0.0f), maximum));
    store_if(is_wanted, reinterpret_cast<u16*>(at), level << shift);
  }
};

// Calls `body` with a value of the samples' word type, so that its loops do not branch on it.
template <class Body>
DEVICE void with_word_type(const Components& components, Body body) {
  if (components.sample_bytes == 1) body(u8());
  else body(u16());
}

// A level that may depend on a component's mean: constant + sum_weight * (sum of its samples).
struct Level {
  Global<const u64> sums;
  float constant, sum_weight;

  DEVICE float of(unsigned component) const {
    return sum_weight == 0 ? constant : constant + sum_weight * float(sums[component]);
  }
};

// Walks in equal steps along a line that goes on mirrored beyond both ends.
struct MirroredWalk {
  unsigned period, position, step;

  DEVICE MirroredWalk(int start, unsigned stride, int length)
      : period(2 * length),
        position(start < 0 ? period - 1 - unsigned(~start) % period : start % period),
        step(stride % period) {}

  DEVICE unsigned next() {
    const unsigned here = position, mirrored = period - 1 - here;
    position = here + step >= period ? here + step - period : here + step;
    return here < mirrored ? here : mirrored;
  }
};

DEVICE unsigned mirror(int position, int length) {
  return unsigned(position) < unsigned(length) ? position : MirroredWalk(position, 0, length).next();
}

DEVICE int clamp(int value, int lowest, int highest) {
  return value < lowest ? lowest : value > highest ? highest : value;
}

// A response or a spectrum, stored column by column.
struct Table {
  Global<const float> values;
  unsigned height;
  unsigned is_complex;

  DEVICE const Complex* complex_values() const { return reinterpret_cast<const Complex*>(&values[0]); }

  DEVICE Complex at(unsigned x, unsigned y) const {
    const unsigned index = x * height + y;
    return is_complex ? fetch(complex_values()[index]) : Complex{values[index], 0};
  }

  // Multiplies v[j] by the entry j * step after (x, y).
  DEVICE void apply(Complex (&v)[16], unsigned x, unsigned y, unsigned step) const {
    const unsigned index = x * height + y;
    if (is_complex) {
      const Complex* entries = complex_values() + index;
      UNROLL for (int j = 0; j < 16; j++) v[j] = v[j] * fetch(entries[j * step]);
    } else {
      const float* entries = values + index;
      UNROLL for (int j = 0; j < 16; j++) v[j] = v[j] * entries[j * step];
    }
  }
};
