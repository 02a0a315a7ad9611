// The few GPU primitives that the kernels use. They need no CUDA headers, so clang and nvcc both
// compile them. The test driver swaps this file to run the same kernels on the host.
#pragma once

#ifdef __clang__
#include <__clang_cuda_builtin_vars.h>
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define memcpy __builtin_memcpy
#endif

#define DEVICE __device__ inline __attribute__((always_inline))
#define COMPILE_TIME __host__ __device__ constexpr
// Not `const`: clang would move it to constant memory, which serialises reads that differ by thread.
#define DEVICE_TABLE __device__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

// A kernel's only shared array.
#define SHARED(Type, name, count) __shared__ Type name[count]

// Or else all that its launch was given.
template <class T>
DEVICE T* dynamic_shared() {
  extern __shared__ __attribute__((aligned(16))) unsigned char launch_shared[];
  return reinterpret_cast<T*>(launch_shared);
}

// The resident blocks that leave a thread `registers` registers. Asking for two or more also caps
// the registers of a block at the 32,768 that the Jetson Nano allows, which has no tensor cores.
COMPILE_TIME int resident_blocks(int threads, int registers) {
  const int blocks = 65536 / registers / ((threads + 31) / 32 * 32);
  return blocks < 2 ? 2 - ON_TENSOR_CORES : blocks > 16 ? 16 : blocks;
}

// A kernel takes one struct, `p`. The build defines NAME_params as its type, and NAME_x and NAME_y as
// its block's sides, from the folder's interface.rs.
#define KERNEL(name, registers)                                                                   \
  extern "C" __global__ void __launch_bounds__(name##_x * name##_y,                               \
                                               resident_blocks(name##_x * name##_y, registers))   \
      name(const name##_params p)

// A pointer into device memory. Told nothing, clang would use slower generic loads through it.
template <class T>
struct Global {
  unsigned long long address;

  DEVICE operator T*() const {
#ifdef __clang__
    return (T*)(__attribute__((address_space(1))) T*)address;
#else
    return (T*)address;
#endif
  }
};

DEVICE void barrier() { __syncthreads(); }

// Hides a value from the optimiser, which then recomputes what follows from it rather than
// holding earlier results in registers.
DEVICE unsigned opaque(unsigned value) {
  asm volatile("" : "+r"(value));
  return value;
}

// The optimiser cannot see through this, so it leaves the load of `bits` whole.
DEVICE void split(unsigned long long bits, float& low, float& high) {
  asm("mov.b64 {%0, %1}, %2;" : "=f"(low), "=f"(high) : "l"(bits));
}

#define UNARY_PTX(name, instruction)                      \
  DEVICE float name(float x) {                            \
    float result;                                         \
    asm(instruction " %0, %1;" : "=f"(result) : "f"(x));  \
    return result;                                        \
  }
UNARY_PTX(fast_exp2, "ex2.approx.ftz.f32")
UNARY_PTX(fast_log2, "lg2.approx.ftz.f32")
UNARY_PTX(fast_sin, "sin.approx.ftz.f32")
UNARY_PTX(reciprocal, "rcp.approx.ftz.f32")

// `add`, `multiply` and `divide` round once each and are never fused, so they match the CPU bit for bit.
#define BINARY_PTX(Type, constraint, name, instruction)                                      \
  DEVICE Type name(Type a, Type b) {                                                         \
    Type result;                                                                             \
    asm(instruction " %0, %1, %2;" : "=" constraint(result) : constraint(a), constraint(b)); \
    return result;                                                                           \
  }
BINARY_PTX(float, "f", add, "add.rn.f32")
BINARY_PTX(double, "d", add, "add.rn.f64")
BINARY_PTX(float, "f", multiply, "mul.rn.f32")
BINARY_PTX(double, "d", multiply, "mul.rn.f64")
BINARY_PTX(float, "f", divide, "div.rn.f32")
BINARY_PTX(double, "d", divide, "div.rn.f64")

// a b + c, rounded once.
DEVICE float fused(float a, float b, float c) {
  float result;
  asm("fma.rn.f32 %0, %1, %2, %3;" : "=f"(result) : "f"(a), "f"(b), "f"(c));
  return result;
}

// nvcc has these itself.
#ifdef __clang__
DEVICE unsigned umin(unsigned a, unsigned b) { return a < b ? a : b; }
DEVICE int abs(int x) { return x < 0 ? -x : x; }
UNARY_PTX(abs, "abs.f32")
UNARY_PTX(sqrt, "sqrt.rn.f32")
DEVICE double sqrt(double x) {
  double result;
  asm("sqrt.rn.f64 %0, %1;" : "=d"(result) : "d"(x));
  return result;
}
BINARY_PTX(float, "f", min, "min.f32")
BINARY_PTX(double, "d", min, "min.f64")
BINARY_PTX(float, "f", max, "max.f32")
BINARY_PTX(double, "d", max, "max.f64")
#endif

// Ties go to the even neighbour.
DEVICE int nearest_integer(float x) {
  int result;
  asm("cvt.rni.s32.f32 %0, %1;" : "=r"(result) : "f"(x));
  return result;
}
DEVICE int nearest_integer(double x) {
  int result;
  asm("cvt.rni.s32.f64 %0, %1;" : "=r"(result) : "d"(x));
  return result;
}

DEVICE unsigned nearest_unsigned(double x) {
  unsigned result;
  asm("cvt.rni.u32.f64 %0, %1;" : "=r"(result) : "d"(x));
  return result;
}

DEVICE unsigned nearest_byte(float x) {
  unsigned result;
  asm("cvt.rni.sat.u8.f32 %0, %1;" : "=r"(result) : "f"(x));
  return result;
}

// Each of the selector's four hexadecimal digits picks a byte: 0 to 3 of `low`, 4 to 7 of `high`.
DEVICE unsigned permute(unsigned low, unsigned high, unsigned selector) {
  unsigned result;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(selector));
  return result;
}

// Loads that tell the cache not to keep what they read, which leaves it to what is still to be read.
// They may move past stores, so they are only for what an earlier launch wrote.
DEVICE float read_once(const float* source) {
  float value;
  asm volatile("ld.global.cs.f32 %0, [%1];" : "=f"(value) : "l"(source));
  return value;
}
// `source` must be a multiple of 16.
DEVICE void read_once(const float* source, float (&values)[4]) {
  asm volatile("ld.global.cs.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(values[0]), "=f"(values[1]), "=f"(values[2]), "=f"(values[3]) : "l"(source));
}

// Floats that move between device memory and registers in one instruction, from an address that is a
// multiple of their size. The optimiser would split them up. Loads are only for what an earlier launch wrote.
DEVICE void load_floats(const float* source, float (&values)[2]) {
  asm volatile("ld.global.nc.v2.f32 {%0, %1}, [%2];" : "=f"(values[0]), "=f"(values[1]) : "l"(source));
}
DEVICE void load_floats(const float* source, float (&values)[4]) {
  asm volatile("ld.global.nc.v4.f32 {%0, %1, %2, %3}, [%4];"
      : "=f"(values[0]), "=f"(values[1]), "=f"(values[2]), "=f"(values[3]) : "l"(source));
}
DEVICE void store_floats(float* target, const float (&values)[2]) {
  asm volatile("st.global.v2.f32 [%0], {%1, %2};" :: "l"(target), "f"(values[0]), "f"(values[1]));
}
DEVICE void store_floats(float* target, const float (&values)[4]) {
  asm volatile("st.global.v4.f32 [%0], {%1, %2, %3, %4};"
               :: "l"(target), "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]));
}

// The same for 1, 2 or 4 words, in any memory.
#ifdef __clang__
template <int Count>
struct WordVector {
  typedef unsigned Type __attribute__((ext_vector_type(Count)));
};
#else
template <int Count>
struct WordVector {
  struct alignas(4 * Count) Type {
    unsigned words[Count];
    DEVICE unsigned& operator[](int i) { return words[i]; }
  };
};
#endif
template <int Count>
DEVICE void load_words(const unsigned* source, unsigned (&words)[Count]) {
  auto vector = *reinterpret_cast<const typename WordVector<Count>::Type*>(source);
  UNROLL for (int i = 0; i < Count; i++) words[i] = vector[i];
}
template <int Count>
DEVICE void store_words(unsigned* target, const unsigned (&words)[Count]) {
  typename WordVector<Count>::Type vector;
  UNROLL for (int i = 0; i < Count; i++) vector[i] = words[i];
  *reinterpret_cast<typename WordVector<Count>::Type*>(target) = vector;
}

// From device memory that no kernel of this launch writes, which the Nano caches only if it is told so.
DEVICE void fetch_words(const unsigned* source, unsigned (&words)[1]) {
  asm volatile("ld.global.nc.u32 %0, [%1];" : "=r"(words[0]) : "l"(source));
}
DEVICE void fetch_words(const unsigned* source, unsigned (&words)[2]) {
  asm volatile("ld.global.nc.v2.u32 {%0, %1}, [%2];" : "=r"(words[0]), "=r"(words[1]) : "l"(source));
}
DEVICE void fetch_words(const unsigned* source, unsigned (&words)[4]) {
  asm volatile("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "l"(source));
}

DEVICE unsigned fetch_byte(const unsigned char* source) {
  unsigned byte;
  asm volatile("ld.global.nc.u8 %0, [%1];" : "=r"(byte) : "l"(source));
  return byte;
}
// From what is read only once, which should not push tables out of the multiprocessor's cache.
DEVICE void stream_words(const unsigned* source, unsigned (&words)[4]) {
  asm volatile("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "l"(source) : "memory");
}

DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" :: "l"(address)); }

// The nearest number in fp16.
DEVICE unsigned short half_of(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

// Predicated stores to device memory. An `if` would cost a branch for each sample.
#define STORE_IF(Word, type)                                                            \
  DEVICE void store_if(bool condition, Word* target, unsigned value) {                  \
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.global." type " [%1], %2; }" \
                 :: "r"(unsigned(condition)), "l"(target), "r"(value));                 \
  }
STORE_IF(unsigned char, "u8")
STORE_IF(unsigned short, "u16")
STORE_IF(unsigned, "u32")

#ifdef __clang__
DEVICE unsigned atomic_add(unsigned* target, unsigned amount) {
  return __nvvm_atom_add_gen_i(reinterpret_cast<int*>(target), amount);
}
DEVICE void atomic_add(unsigned long long* target, unsigned long long amount) {
  __nvvm_atom_add_gen_ll(reinterpret_cast<long long*>(target), amount);
}
#else
DEVICE unsigned atomic_add(unsigned* target, unsigned amount) { return atomicAdd(target, amount); }
DEVICE void atomic_add(unsigned long long* target, unsigned long long amount) {
  atomicAdd(target, amount);
}
#endif
