// Devices, contexts and each thread's context stack.
#include <cstdio>
#include <cstdlib>
#include <set>

#include "driver.h"

namespace {
Context primaries[] = {{0, true}, {1, true}};
auto& created = *new std::set<Context*>;

// Owns no heap memory, since exit handlers still push after the main thread's is destroyed.
struct Stack {
  Context* contexts[16];
  size_t depth;

  Context* top() const { return depth ? contexts[depth - 1] : nullptr; }
  void push(Context* context) {
    require(depth < sizeof contexts / sizeof *contexts, "contexts were pushed and never popped");
    contexts[depth++] = context;
  }
  ~Stack() { require(depth == 0, "a thread ended with a context pushed"); }
};
thread_local Stack stack;

constexpr int kRelaxedCapture = 2;
thread_local int capture_mode = 0;

int device_count() { return setting("STAND_IN_DEVICES", 1); }

bool has_room_for_a_context(int device) {
  Lock lock(books);
  bool is_taken = stand_in_count(("retains of device " + std::to_string(device)).c_str());
  for (const Context* context : created) is_taken |= context->device == device;
  return !(is_taken && setting("STAND_IN_EXCLUSIVE", 0));
}
}  // namespace

Context* current_context() {
  require(stack.top(), "a call that needs a context was made without one");
  return stack.top();
}

void note_call_unsafe_in_capture() {
  if (capture_mode != kRelaxedCapture) count("calls that would spoil a capture");
}

API cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return kSuccess;
}

API cuInit(unsigned) {
  CALL();
  const char* visible = getenv("CUDA_VISIBLE_DEVICES");
  return visible && !*visible ? kNoDevice : kSuccess;
}

API cuDriverGetVersion(int* version) {
  *version = is_nano() ? 10020 : 13000;
  return kSuccess;
}

API cuDeviceGetCount(int* count) {
  CALL();
  *count = device_count();
  return kSuccess;
}

API cuDeviceGet(int* device, int ordinal) {
  CALL();
  *device = ordinal;
  return ordinal < device_count() ? kSuccess : kInvalidDevice;
}

API cuDeviceGetName(char* name, int length, int device) {
  CALL();
  snprintf(name, length, "Stand-in %s %d", is_nano() ? "Nano" : "GPU", device);
  return kSuccess;
}

API cuDeviceGetAttribute(int* value, int attribute, int) {
  CALL();
  switch (attribute) {
    case 14: *value = 512; break;                // texture alignment
    case 16: *value = is_nano() ? 1 : is_integrated() ? 8 : 132; break;  // multiprocessors
    case 18: *value = is_integrated(); break;    // integrated
    case 20: *value = 3 * setting("STAND_IN_EXCLUSIVE", 0); break;  // compute mode
    case 40: *value = is_nano() ? 1 : 2; break;  // copy engines
    case 75: *value = capability() / 10; break;  // compute capability
    case 76: *value = capability() % 10; break;
    case 97: *value = most_shared_bytes(); break;
    case 99: *value = !is_nano(); break;         // host registration
    case 100: *value = is_board("thor"); break;  // the host's page tables
    default: return kInvalidValue;
  }
  return kSuccess;
}

API cuDevicePrimaryCtxRetain(Context** context, int device) {
  CALL();
  if (!has_room_for_a_context(device)) return kDeviceUnavailable;
  count("retains of device " + std::to_string(device));
  *context = &primaries[device];
  return kSuccess;
}

API cuCtxCreate_v2(Context** context, unsigned, int device) {
  CALL();
  Lock lock(books);
  if (!has_room_for_a_context(device)) return kDeviceUnavailable;
  *context = *created.insert(new Context{device, false}).first;
  stack.push(*context);
  count("live contexts");
  return kSuccess;
}

API cuCtxDestroy_v2(Context* context) {
  CLEANUP_CALL();
  Lock lock(books);
  require(created.erase(context), "a context that cuCtxCreate did not make was destroyed");
  if (stack.top() == context) stack.depth--;
  count("live contexts", -1);
  return injected;
}

API cuCtxPushCurrent_v2(Context* context) {
  CALL();
  Lock lock(books);
  require(context && (context->is_primary || created.count(context)), "a dead context was pushed");
  stack.push(context);
  count("pushed contexts");
  return kSuccess;
}

API cuCtxPopCurrent_v2(Context** context) {
  CLEANUP_CALL();
  Context* popped = current_context();
  if (context) *context = popped;
  stack.depth--;
  count("pushed contexts", -1);
  return injected;
}

API cuCtxGetCurrent(Context** context) {
  *context = stack.top();
  return kSuccess;
}
