// Runs a kernel's blocks on the host, one after another.
#pragma once
#include <cstddef>

// What a kernel may have without asking, and on the largest GPU.
constexpr size_t kSharedBytes = 48 << 10, kMostSharedBytes = 227 << 10;

struct Dim {
  unsigned x, y, z;
  unsigned count() const { return x * y * z; }
};

struct GpuThread {
  Dim index, block, block_size, grid_size;
  void* shared;
};
extern __thread GpuThread* gpu_thread;

struct HostKernel {
  size_t params_bytes;
  unsigned most_threads;
  void (*run)(const void* params);
};

// The length under which the kernels of examples/kernels/ are registered.
constexpr int kExample = -1;

bool register_constant(const char* name, void* variable, size_t bytes);
bool register_kernel(const char* name, int length, HostKernel kernel);
void run_grid(const HostKernel& kernel, Dim grid, Dim block, const void* params, size_t dynamic_bytes = 0);
void barrier();
void warp_barrier();
// A lane's part in mma.m16n8k16.
void multiply_in_warp(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]);
