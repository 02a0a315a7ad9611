// How kernels read and write the samples of a frame.
#pragma once
#include <platform.h>

#include "types.h"

#include <common_interface.h>

// Sixteen bytes that move in one instruction.
template <class Sample>
struct Vector {
  static constexpr int kSamples = VECTOR_BYTES / sizeof(Sample);
  struct alignas(VECTOR_BYTES) Words {
    unsigned word[4];
  };
  Sample sample[kSamples];

  static DEVICE Vector load(const u8* address) {
    const Words words = *reinterpret_cast<const Words*>(address);
    Vector vector;
    memcpy(&vector, &words, VECTOR_BYTES);
    return vector;
  }
  DEVICE void store(u8* address) const {
    Words words;
    memcpy(&words, this, VECTOR_BYTES);
    *reinterpret_cast<Words*>(address) = words;
  }
};

DEVICE u32 fetch_word(const u32* source) {
  u32 words[1];
  fetch_words(source, words);
  return words[0];
}

// For a generic lambda, a number that it knows as it is compiled.
template <int Value>
struct Constant {
  static constexpr int value = Value;
};

// One of a `Components`.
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
    const unsigned level = nearest_integer(min(max(value, 0.0f), maximum));
    store_if(is_wanted, reinterpret_cast<u16*>(at), level << shift);
  }
};

// Calls `body` with a value of the samples' word type, so that its loops do not branch on it.
template <class Body>
DEVICE void with_word_type(const Components& components, Body body) {
  if (components.sample_bytes == 1) body(u8());
  else body(u16());
}

// `first + stride * count` in one instruction. In a loop the optimiser would make it two, by adding to the address before.
template <class T>
DEVICE T* stepped(T* first, unsigned stride_bytes, unsigned count) {
  return (T*)((u8*)first + u64(opaque(stride_bytes)) * count);
}

// For a `dividend` under 2^20. An integer division takes five times as long.
DEVICE unsigned quotient(unsigned dividend, unsigned divisor) {
  return unsigned((float(dividend) + 0.5f) * reciprocal(float(divisor)));
}

// Walks in equal steps along a line that goes on mirrored beyond both ends.
struct MirroredWalk {
  unsigned period, position, step;

  DEVICE MirroredWalk(int start, unsigned stride, int length)
      : period(2 * length), position(start < 0 ? period - 1 - wrapped(~start) : wrapped(start)), step(wrapped(stride)) {}

  DEVICE unsigned wrapped(unsigned distance) const { return distance - quotient(distance, period) * period; }

  DEVICE unsigned next() {
    const unsigned here = position;
    // Short of the period, the second wraps round to a huge number.
    position = umin(here + step, here + step - period);
    return umin(here, period - 1 - here);
  }
};

DEVICE unsigned mirror(int position, int length) {
  return unsigned(position) < unsigned(length) ? position : MirroredWalk(position, 0, length).next();
}

DEVICE int clamp(int value, int lowest, int highest) {
  return value < lowest ? lowest : value > highest ? highest : value;
}
