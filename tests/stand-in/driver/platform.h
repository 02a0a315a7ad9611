// kernels/platform/platform.h for the host.
#pragma once
#include <cmath>
#include <cstring>

#include "blocks.h"
#include "half.h"

#define DEVICE inline
#define COMPILE_TIME constexpr
#define DEVICE_TABLE const
#define UNROLL
#define NO_UNROLL

#define SHARED(Type, name, count)                                              \
  static_assert(sizeof(Type) * (count) <= kSharedBytes, "too much shared memory"); \
  Type* const name = static_cast<Type*>(gpu_thread->shared)

template <class T>
T* dynamic_shared() { return static_cast<T*>(gpu_thread->shared); }

#define KERNEL(name, registers)                                                                   \
  void name(const name##_params& p);                                                              \
  const bool name##_is_known = register_kernel(                                                   \
      #name, LENGTH,                                                                              \
      {sizeof(name##_params), name##_x * name##_y, [](const void* p) { name(*(const name##_params*)p); }}); \
  void name(const name##_params& p)

#define threadIdx gpu_thread->index
#define blockIdx gpu_thread->block
#define blockDim gpu_thread->block_size
#define gridDim gpu_thread->grid_size

template <class T>
struct Global {
  unsigned long long address;
  operator T*() const { return (T*)address; }
};

// The GPU faults on anything else.
template <class T>
T* aligned(T* address, size_t bytes) {
  if (size_t(address) % bytes) __builtin_trap();
  return address;
}

inline unsigned opaque(unsigned value) { return value; }
inline void split(unsigned long long bits, float& low, float& high) {
  memcpy(&low, &bits, sizeof low);
  memcpy(&high, reinterpret_cast<char*>(&bits) + sizeof low, sizeof high);
}
inline float fast_exp2(float x) { return exp2f(x); }
inline float fast_log2(float x) { return log2f(x); }
inline float fast_sin(float x) { return sinf(x); }
inline float reciprocal(float x) { return 1 / x; }
inline unsigned umin(unsigned a, unsigned b) { return a < b ? a : b; }
using std::abs;
using std::sqrt;

// The GPU has one NaN.
inline float canonical(float x) {
  const unsigned nan = 0x7fffffff;
  if (x != x) memcpy(&x, &nan, sizeof x);
  return x;
}
inline float add(float a, float b) { return canonical(a + b); }
inline double add(double a, double b) { return a + b; }
template <class T> T multiply(T a, T b) { return a * b; }
template <class T> T divide(T a, T b) { return a / b; }
inline float fused(float a, float b, float c) { return std::fma(a, b, c); }
template <class T> T min(T a, T b) { return std::fmin(a, b); }
template <class T> T max(T a, T b) { return std::fmax(a, b); }
template <class T> int nearest_integer(T x) { return std::lrint(x); }
inline unsigned nearest_unsigned(double x) { return std::lrint(x); }
inline unsigned nearest_byte(float x) { return nearest_integer(min(max(x, 0.0f), 255.0f)); }

inline unsigned permute(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long both = (unsigned long long)high << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; i++) result |= unsigned(both >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

inline float read_once(const float* source) { return *source; }
inline void read_once(const float* source, float (&values)[4]) { memcpy(values, source, sizeof values); }

template <int kCount> void load_floats(const float* source, float (&values)[kCount]) { memcpy(values, source, sizeof values); }
template <int kCount> void store_floats(float* target, const float (&values)[kCount]) { memcpy(target, values, sizeof values); }

template <int kCount> void load_words(const unsigned* source, unsigned (&words)[kCount]) { memcpy(words, aligned(source, sizeof words), sizeof words); }
template <int kCount> void fetch_words(const unsigned* source, unsigned (&words)[kCount]) { load_words(source, words); }
template <int kCount> void store_words(unsigned* target, const unsigned (&words)[kCount]) { memcpy(aligned(target, sizeof words), words, sizeof words); }

inline unsigned fetch_byte(const unsigned char* source) { return *source; }
inline void stream_words(const unsigned* source, unsigned (&words)[4]) { load_words(source, words); }
inline void prefetch(const void*) {}

template <class Word>
void store_if(bool condition, Word* target, unsigned value) {
  if (condition) *aligned(target, sizeof(Word)) = value;
}

// A launch's threads take turns, so nothing races.
inline unsigned atomic_add(unsigned* target, unsigned amount) { return (*target += amount) - amount; }
inline void atomic_add(unsigned long long* target, unsigned long long amount) { *target += amount; }
