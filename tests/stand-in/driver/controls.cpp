// Counters and fault injection, which tests reach through the stand_in_* functions.
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "driver.h"

// Never destroyed, since other threads may still call during exit.
std::recursive_mutex& books = *new std::recursive_mutex;

namespace {
auto& counters = *new std::map<std::string, long>;
std::atomic<pid_t> owner{0};
std::atomic<long> fork_count{0};
std::atomic<bool> is_shut_down{false};
long calls_until_failure = -1;
int failure_code;
const char* failed_function = "";

void shut_down() {
  if (getpid() != owner) return;
  is_shut_down = true;
  if (getenv("STAND_IN_MAY_LEAK")) return;
  Lock lock(books);
  for (const auto& counter : counters) {
    const bool is_leak = counter.first.rfind("live ", 0) == 0 && counter.second != 0;
    require(!is_leak, "at exit there are " + std::to_string(counter.second) + " " + counter.first);
  }
}
}  // namespace

void require(bool condition, const std::string& otherwise) {
  if (condition) return;
  fprintf(stderr, "stand-in driver: %s\n", otherwise.c_str());
  abort();
}

bool is_board(const char* name) {
  const char* board = getenv("STAND_IN_BOARD");
  return board && !strcmp(board, name);
}

long setting(const char* name, long otherwise) {
  const char* value = getenv(name);
  return value ? atol(value) : otherwise;
}

void count(const std::string& counter, long change) {
  Lock lock(books);
  counters[counter] += change;
}

long forks() { return fork_count; }

int begin_call(const char* function) {
  pid_t nobody = 0;
  if (!strcmp(function, "cuInit") && owner.compare_exchange_strong(nobody, getpid())) {
    pthread_atfork(nullptr, [] { fork_count++; }, nullptr);
    atexit(shut_down);
  }
  require(owner != 0, std::string(function) + " before cuInit");
  require(owner == getpid(), std::string(function) + " in a forked child");
  require(!is_shut_down, std::string(function) + " after the driver's exit handler");
  Lock lock(books);
  count("calls");
  count(function);
  if (calls_until_failure < 0 || calls_until_failure-- > 0) return kSuccess;
  failed_function = function;
  return failure_code;
}

extern "C" long stand_in_count(const char* counter) {
  Lock lock(books);
  return counters[counter];
}

// Lets `calls` calls through and fails the next one. A negative number cancels that.
extern "C" void stand_in_fail_after(long calls, int code) {
  Lock lock(books);
  calls_until_failure = calls;
  failure_code = code;
  failed_function = "";
}

extern "C" const char* stand_in_failed_function() { return failed_function; }

API cuGetErrorName(int code, const char** name) {
  static const auto& names = *new std::map<int, const char*>{
      {1, "CUDA_ERROR_INVALID_VALUE"},   {2, "CUDA_ERROR_OUT_OF_MEMORY"},
      {46, "CUDA_ERROR_DEVICE_UNAVAILABLE"},
      {100, "CUDA_ERROR_NO_DEVICE"},     {101, "CUDA_ERROR_INVALID_DEVICE"},
      {218, "CUDA_ERROR_INVALID_PTX"},   {222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"},
      {500, "CUDA_ERROR_NOT_FOUND"},     {719, "CUDA_ERROR_LAUNCH_FAILED"},
      {702, "CUDA_ERROR_LAUNCH_TIMEOUT"},
      {801, "CUDA_ERROR_NOT_SUPPORTED"}, {987, "CUDA_ERROR_OF_A_LATER_DRIVER"}};
  const auto found = names.find(code);
  *name = found == names.end() ? nullptr : found->second;
  return *name ? kSuccess : kInvalidValue;
}

API cuGetErrorString(int code, const char** text) { return cuGetErrorName(code, text); }
