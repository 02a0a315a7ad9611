// Each GPU thread is a fibre that runs until its next barrier.
#include "blocks.h"

#include <setjmp.h>
#include <ucontext.h>

#include <cstring>

#include "driver.h"

__thread GpuThread* gpu_thread;

namespace {

constexpr size_t kStackBytes = 32 << 10;

struct Fibre : GpuThread {
  jmp_buf resume;
  bool is_waiting;
  char stack[kStackBytes];
};

struct Runner {
  std::vector<std::unique_ptr<Fibre>> fibres;
  jmp_buf scheduler;
  const HostKernel* kernel;
  const void* params;
  alignas(16) char shared[kSharedBytes];
};
__thread Runner* runner;

// Fibres outlive launches and move between threads, so they must look the runner up afresh.
__attribute__((noinline)) void yield(bool is_waiting) {
  Fibre* fibre = static_cast<Fibre*>(gpu_thread);
  fibre->is_waiting = is_waiting;
  if (!_setjmp(fibre->resume)) _longjmp(runner->scheduler, 1);
}

__attribute__((noinline)) void run_thread() { runner->kernel->run(runner->params); }

void fibre_main() {
  for (;;) {
    yield(false);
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

void run_block(Dim block, Dim size) {
  const unsigned threads = size.count();
  // As floats these bytes are NaNs, so reading what nothing wrote shows.
  memset(runner->shared, 0xff, kSharedBytes);
  for (unsigned i = 0; i < threads; i++) {
    static_cast<GpuThread&>(*runner->fibres[i]) = {position(i, size), block, size, runner->shared};
  }
  // The order alternates from block to block, so a missing barrier shows too.
  const bool is_backwards = (block.x + block.y) % 2;
  for (unsigned waiting = threads; waiting;) {
    waiting = 0;
    for (unsigned i = 0; i < threads; i++) {
      Fibre* fibre = runner->fibres[is_backwards ? threads - 1 - i : i].get();
      resume(fibre);
      waiting += fibre->is_waiting;
    }
    require(waiting == 0 || waiting == threads, "only some of a block's threads reached a barrier");
  }
}

std::vector<Runner*>& idle_runners = *new std::vector<Runner*>;

}  // namespace

void barrier() { yield(true); }

void run_grid(const HostKernel& kernel, Dim grid, Dim block, const void* params) {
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
  for (unsigned i = 0; i < grid.count(); i++) run_block(position(i, grid), block);
  Lock lock(books);
  idle_runners.push_back(runner);
}
