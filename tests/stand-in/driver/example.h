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
#define __shared__ static
#define __syncthreads barrier
#define threadIdx gpu_thread->index
#define blockIdx gpu_thread->block
#define blockDim gpu_thread->block_size

struct uchar3 { unsigned char x, y, z; };
struct float2 { float x, y; };
struct float3 { float x, y, z; };

template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a > b ? a : b; }
template <class T, class U> void atomicAdd(T* target, U amount) { *target += amount; }
inline int __float2int_rn(float x) { return std::lrint(x); }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float norm3df(float x, float y, float z) { return sqrtf(x * x + y * y + z * z); }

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
