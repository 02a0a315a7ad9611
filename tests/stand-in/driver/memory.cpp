// Device memory, pinned memory and copies.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "driver.h"

namespace {

// Ends at an unmapped page, so that a kernel that overruns it crashes.
struct Allocation {
  Context* context;
  size_t bytes;
  char* mapping;
  size_t mapped_bytes;
  ~Allocation() { munmap(mapping, mapped_bytes); }
};

struct Pin {
  size_t bytes;
  long forks;
  bool is_mapped;  // whether its address on the device has been asked for
};

auto& allocations = *new std::map<uintptr_t, std::shared_ptr<Allocation>>;
auto& pins = *new std::map<uintptr_t, std::shared_ptr<Pin>>;

template <class Ranges>
auto find(Ranges& ranges, uintptr_t address) {
  auto after = ranges.upper_bound(address);
  if (after == ranges.begin()) return ranges.end();
  const auto range = std::prev(after);
  return address < range->first + range->second->bytes ? range : ranges.end();
}

// New memory holds what earlier work left there. NaN spoils whatever is computed from it, small whole
// numbers can pass for counts and marks, and no two allocations in a row are alike.
void fill_with_garbage(char* start, size_t bytes) {
  static std::atomic<unsigned> turn;
  const unsigned first = turn++;
  float pattern[1024];
  for (unsigned i = 0; i < sizeof pattern / sizeof *pattern; i++) {
    const unsigned kind = (first + i) % 7;
    if (kind < 3) pattern[i] = kind + 1;
    else memset(&pattern[i], 0xff, sizeof(float));
  }
  for (size_t done = 0; done < bytes; done += sizeof pattern) memcpy(start + done, pattern, sizeof pattern);
}

// CUDA_MEMCPY2D, and the values of CUmemorytype.
enum Kind { kHost = 1, kDevice = 2, kArray = 3 };
struct Side {
  size_t x, y;
  Kind kind;
  uintptr_t host, device, array;
  size_t pitch;
};
struct Copy {
  Side from, to;
  size_t row_bytes, rows;
};

Side on_host(const void* address, size_t pitch) { return {0, 0, kHost, uintptr_t(address), 0, 0, pitch}; }
Side on_device(uintptr_t address, size_t pitch) { return {0, 0, kDevice, 0, address, 0, pitch}; }

// A CUDA array. Its rows are stored backwards, so that nothing but a copy can make sense of it.
struct Array {
  size_t row_bytes, rows;
  std::vector<char> bytes;
};

char* row_of(const Side& side, size_t y) {
  Array* array = reinterpret_cast<Array*>(side.array);
  if (side.kind == kArray) return &array->bytes[(array->rows - 1 - side.y - y) * array->row_bytes + side.x];
  return (char*)(side.kind == kHost ? side.host : side.device) + (side.y + y) * side.pitch + side.x;
}

Use use(const Side& side, const Copy& copy) {
  if (side.kind == kArray) {
    const Array& array = *reinterpret_cast<Array*>(side.array);
    require(side.x + copy.row_bytes <= array.row_bytes && side.y + copy.rows <= array.rows, "a copy overruns an array");
    return nullptr;
  }
  require(side.pitch >= copy.row_bytes, "a copy's pitch is under its width");
  const uintptr_t start = uintptr_t(row_of(side, 0));
  if (side.kind == kDevice) return use_device_memory(start, (copy.rows - 1) * side.pitch + copy.row_bytes);
  Lock lock(books);
  const auto pin = find(pins, start);
  count(pin == pins.end() ? "pageable bytes" : "pinned bytes", copy.row_bytes * copy.rows);
  // On an older kernel, such a copy could reach pages that the process no longer sees.
  if (pin != pins.end() && pin->second->forks != forks()) count("copies through a pin from before a fork");
  return nullptr;
}

int queue_copy(const Copy& copy, Stream* stream) {
  if (copy.from.kind == kHost || copy.to.kind == kHost) {
    count(copy.from.kind == kHost ? "bytes uploaded" : "bytes downloaded", copy.row_bytes * copy.rows);
  }
  enqueue(stream, [copy, from = use(copy.from, copy), to = use(copy.to, copy)] {
    for (size_t y = 0; y < copy.rows; y++) {
      memcpy(row_of(copy.to, y), row_of(copy.from, y), copy.row_bytes);
    }
  });
  return kSuccess;
}

}  // namespace

bool is_device_memory(uintptr_t address) {
  Lock lock(books);
  return find(allocations, address) != allocations.end();
}

Use use_device_memory(uintptr_t address, size_t bytes) {
  Lock lock(books);
  const auto found = find(allocations, address);
  const auto pin = find(pins, address);
  if (pin != pins.end() && pin->second->is_mapped) {
    require(address + bytes <= pin->first + pin->second->bytes, "a range is not inside one pinned block");
    return pin->second;
  }
  if (found == allocations.end() && is_board("thor")) return nullptr;
  require(found != allocations.end() && address + bytes <= found->first + found->second->bytes,
          "a range is not inside one device allocation");
  require(found->second->context == current_context(), "memory was used in another context");
  return found->second;
}

API cuMemAlloc_v2(uintptr_t* address, size_t bytes) {
  CALL();
  note_call_unsafe_in_capture();
  if (bytes == 0) return kInvalidValue;
  if (stand_in_count("live device bytes") + long(bytes) > setting("STAND_IN_FREE_BYTES", 1l << 40)) return kOutOfMemory;
  const size_t page = getpagesize(), padded = (bytes + 255) / 256 * 256, usable = (bytes + page - 1) / page * page;
  char* mapping = (char*)mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(mapping + page, usable, PROT_READ | PROT_WRITE);
  fill_with_garbage(mapping + page, usable);
  *address = uintptr_t(mapping + page + usable - padded);
  Lock lock(books);
  allocations[*address].reset(new Allocation{current_context(), bytes, mapping, usable + 2 * page});
  count("live device bytes", bytes);
  return kSuccess;
}

API cuMemAllocPitch_v2(uintptr_t* address, size_t* pitch, size_t row_bytes, size_t rows, unsigned) {
  *pitch = (row_bytes + 511) / 512 * 512;
  return cuMemAlloc_v2(address, *pitch * rows);
}

API cuMemFree_v2(uintptr_t address) {
  CLEANUP_CALL();
  note_call_unsafe_in_capture();
  Lock lock(books);
  use_device_memory(address, 0);
  require(allocations.at(address).use_count() == 1, "memory was freed while queued work needs it");
  count("live device bytes", -allocations.at(address)->bytes);
  allocations.erase(address);
  return injected;
}

struct ArrayDescription {
  size_t width, height;
  unsigned format, channels;  // format 1 has bytes, and 2 has 16-bit words
};

API cuArrayCreate_v2(Array** array, const ArrayDescription* wanted) {
  current_context();
  const size_t row_bytes = wanted->width * wanted->format * wanted->channels;
  *array = new Array{row_bytes, wanted->height, std::vector<char>(row_bytes * wanted->height)};
  count("live arrays");
  return kSuccess;
}

API cuArrayDestroy(Array* array) {
  delete array;
  count("live arrays", -1);
  return kSuccess;
}

API cuMemHostRegister_v2(void* memory, size_t bytes, unsigned) {
  CALL();
  note_call_unsafe_in_capture();
  require(!is_nano(), "a Nano cannot register host memory");
  current_context();
  Lock lock(books);
  require(find(pins, uintptr_t(memory)) == pins.end(), "memory was pinned twice");
  pins[uintptr_t(memory)].reset(new Pin{bytes, forks(), false});
  count("live pins");
  return kSuccess;
}

API cuMemHostGetDevicePointer_v2(uintptr_t* address, void* memory, unsigned) {
  CALL();
  current_context();
  Lock lock(books);
  const auto pin = find(pins, *address = uintptr_t(memory));
  if (pin == pins.end()) return kInvalidValue;
  if (pin->second->forks != forks()) count("kernels given a pin from before a fork");
  pin->second->is_mapped = true;
  return kSuccess;
}

API cuMemHostUnregister(void* memory) {
  CLEANUP_CALL();
  current_context();
  Lock lock(books);
  require(pins.count(uintptr_t(memory)), "memory that was not pinned was unpinned");
  require(pins.at(uintptr_t(memory)).use_count() == 1, "memory was unpinned while queued work needs it");
  pins.erase(uintptr_t(memory));
  count("live pins", -1);
  return injected;
}

// For GStreamer's own staging memory.
API cuMemAllocHost_v2(void** memory, size_t bytes) {
  *memory = calloc(bytes, 1);
  return kSuccess;
}

API cuMemFreeHost(void* memory) {
  free(memory);
  return kSuccess;
}

API cuMemcpyHtoDAsync_v2(uintptr_t to, const void* from, size_t bytes, Stream* stream) {
  CALL();
  return queue_copy({on_host(from, bytes), on_device(to, bytes), bytes, 1}, stream);
}

API cuMemcpyDtoHAsync_v2(void* to, uintptr_t from, size_t bytes, Stream* stream) {
  CALL();
  return queue_copy({on_device(from, bytes), on_host(to, bytes), bytes, 1}, stream);
}

API cuMemcpyDtoDAsync_v2(uintptr_t to, uintptr_t from, size_t bytes, Stream* stream) {
  CALL();
  return queue_copy({on_device(from, bytes), on_device(to, bytes), bytes, 1}, stream);
}

API cuMemcpy2DAsync_v2(const void* description, Stream* stream) {
  CALL();
  const Copy& copy = *static_cast<const Copy*>(description);
  // NVIDIA's documentation allows the driver to refuse pitches that are not from cuMemAllocPitch.
  const bool is_within_device = copy.from.kind != kHost && copy.to.kind != kHost;
  if (is_within_device && (copy.from.pitch | copy.to.pitch) % 512) return kInvalidValue;
  return queue_copy(copy, stream);
}

API cuMemcpy2D_v2(const void* copy) { return cuMemcpy2DAsync_v2(copy, nullptr); }

API cuMemsetD8Async(uintptr_t address, unsigned char value, size_t bytes, Stream* stream) {
  CALL();
  enqueue(stream, [=, use = use_device_memory(address, bytes)] { memset((void*)address, value, bytes); });
  return kSuccess;
}
