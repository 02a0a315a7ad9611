// Each GPU thread is a fibre that runs until its next barrier, or until it needs the rest of its warp.
#include "blocks.h"

#include <setjmp.h>
#include <ucontext.h>

#include <cstring>

#include "driver.h"
#include "half.h"

__thread GpuThread* gpu_thread;

namespace {

constexpr size_t kStackBytes = 32 << 10;

enum class Wait { kForNothing, kForWarp, kForBlock };

struct Fibre : GpuThread {
  jmp_buf resume;
  Wait wait;
  unsigned products;
  char stack[kStackBytes];
};

struct Product {
  float a[16][16], b[16][8], c[16][8];
  bool is_done;

  void work_out() {
    typedef float Row __attribute__((vector_size(16), aligned(4)));
    for (int row = 0; row < 16; row++) {
      Row sums[2] = {};
      for (int k = 0; k < 16; k++) {
        for (int half = 0; half < 2; half++) sums[half] += a[row][k] * reinterpret_cast<const Row*>(b[k])[half];
      }
      memcpy(c[row], sums, sizeof sums);
    }
    is_done = true;
  }
};

constexpr size_t kGuardBytes = 4096;

struct Runner {
  std::vector<std::unique_ptr<Fibre>> fibres;
  jmp_buf scheduler;
  const HostKernel* kernel;
  const void* params;
  alignas(16) char shared[kMostSharedBytes + kGuardBytes];
  // For the warp that is running. A lane may start on the next product before the others have read this one.
  Product products[2];
};
__thread Runner* runner;

// Fibres outlive launches and move between threads, so they must look the runner up afresh.
__attribute__((noinline)) void yield(Wait wait) {
  Fibre* fibre = static_cast<Fibre*>(gpu_thread);
  fibre->wait = wait;
  if (!_setjmp(fibre->resume)) _longjmp(runner->scheduler, 1);
}

__attribute__((noinline)) void run_thread() { runner->kernel->run(runner->params); }

void fibre_main() {
  for (;;) {
    yield(Wait::kForNothing);
    run_thread();
  }
}

// Only a fibre's start uses ucontext, whose switches each cost a system call.
__attribute__((noinline)) void start(Fibre* fibre) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = fibre->stack;
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, fibre_main, 0);
  gpu_thread = fibre;
  if (!_setjmp(runner->scheduler)) setcontext(&context);
}

__attribute__((noinline)) void resume(Fibre* fibre) {
  gpu_thread = fibre;
  if (!_setjmp(runner->scheduler)) _longjmp(fibre->resume, 1);
}

Dim position(unsigned index, Dim size) {
  return {index % size.x, index / size.x % size.y, index / size.x / size.y};
}

// Runs some threads until they end or come to a barrier, and returns how many did the second.
unsigned run_warp(unsigned first, unsigned count, bool is_backwards) {
  for (;;) {
    unsigned for_warp = 0, for_block = 0;
    for (unsigned i = 0; i < count; i++) {
      Fibre* fibre = runner->fibres[first + (is_backwards ? count - 1 - i : i)].get();
      resume(fibre);
      for_warp += fibre->wait == Wait::kForWarp;
      for_block += fibre->wait == Wait::kForBlock;
    }
    if (for_warp == 0) return for_block;
    if (for_warp != 32) require(false, "only some of a warp's threads did what needs them all");
  }
}

void run_block(Dim block, Dim size, Dim grid, size_t shared_bytes) {
  const unsigned threads = size.count(), warps = (threads + 31) / 32;
  // As floats these bytes are NaNs, so reading what nothing wrote shows.
  memset(runner->shared, 0xff, shared_bytes + kGuardBytes);
  for (unsigned i = 0; i < threads; i++) {
    static_cast<GpuThread&>(*runner->fibres[i]) = {position(i, size), block, size, grid, runner->shared};
    runner->fibres[i]->products = 0;
  }
  // The order alternates from block to block, so a missing barrier shows too.
  const bool is_backwards = (block.x + block.y) % 2;
  for (unsigned waiting = threads; waiting;) {
    waiting = 0;
    for (unsigned i = 0; i < warps; i++) {
      const unsigned first = 32 * (is_backwards ? warps - 1 - i : i);
      waiting += run_warp(first, std::min(32u, threads - first), is_backwards);
    }
    require(waiting == 0 || waiting == threads, "only some of a block's threads reached a barrier");
  }
  const char* const guard = runner->shared + shared_bytes;
  require(guard[0] == char(0xff) && !memcmp(guard, guard + 1, kGuardBytes - 1), "a block wrote past its shared memory");
}

std::vector<Runner*>& idle_runners = *new std::vector<Runner*>;

}  // namespace

void barrier() { yield(Wait::kForBlock); }
void warp_barrier() { yield(Wait::kForWarp); }

__attribute__((noinline)) void multiply_in_warp(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
  Fibre* const fibre = static_cast<Fibre*>(gpu_thread);
  Product& product = runner->products[fibre->products++ % 2];
  const unsigned quad = fibre->index.x % 32 / 4, first = fibre->index.x % 4 * 2;
  for (int half = 0; half < 2; half++) {
    for (int i = 0; i < 4; i++) product.a[quad + i % 2 * 8][first + half + i / 2 * 8] = float_of(a[i] >> 16 * half);
    for (int i = 0; i < 2; i++) product.b[first + half + 8 * i][quad] = float_of(b[i] >> 16 * half);
  }
  product.is_done = false;
  warp_barrier();
  if (!product.is_done) product.work_out();
  for (int i = 0; i < 4; i++) c[i] += product.c[quad + i / 2 * 8][first + i % 2];
}

void run_grid(const HostKernel& kernel, Dim grid, Dim block, const void* params, size_t dynamic_bytes) {
  {
    Lock lock(books);
    if (idle_runners.empty()) idle_runners.push_back(new Runner);
    runner = idle_runners.back();
    idle_runners.pop_back();
  }
  runner->kernel = &kernel;
  runner->params = params;
  while (runner->fibres.size() < block.count()) {
    runner->fibres.emplace_back(new Fibre);
    start(runner->fibres.back().get());
  }
  for (unsigned i = 0; i < grid.count(); i++) run_block(position(i, grid), block, grid, dynamic_bytes ? dynamic_bytes : kSharedBytes);
  Lock lock(books);
  idle_runners.push_back(runner);
}
