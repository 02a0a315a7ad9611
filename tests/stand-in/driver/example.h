// Enough of CUDA C++ to compile examples/kernels/ for the host. One launch of those runs at a time, so
// shared and constant memory are plain variables.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstring>
#include <tuple>
#include <utility>

#include "blocks.h"

#define __global__
#define __device__
#define __constant__
#define __launch_bounds__(...)
#define __shared__ static
#define __syncthreads barrier
#define threadIdx gpu_thread->index
#define blockIdx gpu_thread->block
#define blockDim gpu_thread->block_size
#define gridDim gpu_thread->grid_size

struct uchar3 { unsigned char x, y, z; };
struct uchar4 { unsigned char x, y, z, w; };
struct int2 { int x, y; };
struct uint2 { unsigned x, y; };
struct float2 { float x, y; };
struct float3 { float x, y, z; };

template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a > b ? a : b; }
template <class T, class U> void atomicAdd(T* target, U amount) { *target += amount; }
inline int __float2int_rn(float x) { return std::lrint(x); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float norm3df(float x, float y, float z) { return sqrtf(x * x + y * y + z * z); }
inline float __fdividef(float a, float b) { return a / b; }
#define __powf powf
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }

inline unsigned __float_as_uint(float x) {
  unsigned bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; i++) result |= ((uint64_t(high) << 32 | low) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

// The last thread to arrive hands the total over. None can come again before all have read it.
inline int __syncthreads_count(bool is_counted) {
  static unsigned arrived, counted, rounds, totals[2];
  const unsigned round = rounds % 2;
  counted += is_counted;
  if (++arrived == blockDim.count()) totals[round] = counted, arrived = counted = 0, rounds++;
  barrier();
  return totals[round];
}

// The next of a launch's packed arguments.
template <class T>
T take(const char* packed, size_t& end) {
  T value{};
  end = (end + alignof(T) - 1) / alignof(T) * alignof(T);
  if (packed) memcpy(&value, packed + end, sizeof value);
  end += sizeof value;
  return value;
}

template <class... Parameters, size_t... Index>
void call(void (*kernel)(Parameters...), const void* packed, std::index_sequence<Index...>) {
  size_t end = 0;
  std::tuple<Parameters...> arguments{take<Parameters>(static_cast<const char*>(packed), end)...};
  kernel(std::get<Index>(arguments)...);
}

template <class... Parameters>
void call(void (*kernel)(Parameters...), const void* packed) {
  call(kernel, packed, std::index_sequence_for<Parameters...>());
}

template <class... Parameters>
size_t argument_bytes(void (*)(Parameters...)) {
  size_t end = 0;
  std::tuple<Parameters...>{take<Parameters>(nullptr, end)...};
  return end;
}

#define EXAMPLE_KERNEL(name)                     \
  const bool name##_is_known = register_kernel(  \
      #name, kExample, {argument_bytes(name), 1024, [](const void* packed) { call(name, packed); }});
#define EXAMPLE_CONSTANT(name) const bool name##_is_known = register_constant(#name, &name, sizeof name);
