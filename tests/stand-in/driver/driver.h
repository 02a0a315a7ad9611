// A stand-in for libcuda that is stricter than the real one. It aborts the process on
//  - a call without the right context, an unbalanced push, or any call in a forked child;
//  - a copy outside an allocation, or memory freed while queued work needs it;
//  - a launch whose arguments or block do not fit the kernel;
//  - anything still allocated at exit, unless STAND_IN_MAY_LEAK is set.
// Queued work runs only when something waits for it, so a missing wait gives wrong bytes.
//
// STAND_IN_DEVICES sets the number of GPUs, and STAND_IN_FREE_BYTES how much memory they have.
// STAND_IN_BOARD=nano, orin or thor behaves as that Jetson, STAND_IN_CAPABILITY=61 gives another
// compute capability, and STAND_IN_EXCLUSIVE allows each GPU only one context.
#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

enum Result {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kDeviceUnavailable = 46,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kInvalidPtx = 218,
  kNotFound = 500,
  kNotSupported = 801,
};

using Lock = std::lock_guard<std::recursive_mutex>;
// Guards all the bookkeeping. Never held while a kernel runs.
extern std::recursive_mutex& books;

void require(bool condition, const std::string& otherwise);
bool is_board(const char* name);
inline bool is_nano() { return is_board("nano"); }
inline bool is_integrated() { return is_nano() || is_board("orin") || is_board("thor"); }
long setting(const char* name, long otherwise);
inline int capability() { return setting("STAND_IN_CAPABILITY", is_nano() ? 53 : 86); }
inline int most_shared_bytes() { return setting("STAND_IN_SHARED_KIB", is_nano() ? 48 : is_board("orin") ? 163 : 227) << 10; }
// Tests read these through stand_in_count. Those named "live ..." must be zero at exit.
void count(const std::string& counter, long change = 1);
extern "C" long stand_in_count(const char* counter);
// Checks the process, and returns the code with which a test wants this call to fail, if any.
int begin_call(const char* function);
// How often this process has forked.
long forks();

#define API extern "C" int
// For a call that does nothing when it fails.
#define CALL() \
  if (const int injected = begin_call(__func__)) return injected
// For a call that takes effect all the same, as the driver's do when reporting an earlier fault.
#define CLEANUP_CALL() const int injected = begin_call(__func__)

struct Context {
  int device;
  bool is_primary;
};
Context* current_context();
// Counts the calls that would have spoilt a graph that another thread was capturing.
void note_call_unsafe_in_capture();

// Checks that a range is device memory of the current context, or host memory that kernels can reach. The token keeps it in use.
using Use = std::shared_ptr<void>;
Use use_device_memory(uintptr_t address, size_t bytes);
bool is_device_memory(uintptr_t address);

struct Stream;
// Runs at once on the default stream.
void enqueue(Stream* stream, std::function<void()> work);
