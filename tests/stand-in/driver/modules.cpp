// Modules and launches. The plugin's own kernels and the examples are known by their names, and run as
// compiled for the host. Any other kernel cannot run, so its launch is only recorded.
#include <cstdlib>
#include <cstring>

#include "blocks.h"
#include "driver.h"

struct Module;

struct Function {
  Module* module;
  const HostKernel* kernel;  // null if it is not one of the plugin's
  const HostKernel* example;
  int most_shared_bytes;
};

struct Module {
  Context* context;
  std::string ptx;  // empty for a cubin
  std::map<std::string, Function> functions;
  std::map<std::string, uintptr_t> variables;
};

API cuMemAlloc_v2(uintptr_t* address, size_t bytes);
API cuMemFree_v2(uintptr_t address);

namespace {

auto& host_kernels() {
  static auto& kernels = *new std::map<std::pair<std::string, int>, HostKernel>;
  return kernels;
}

constexpr size_t kConstantBytes = 64 << 10;

auto& host_constants() {
  static auto& constants = *new std::map<std::string, std::pair<void*, size_t>>;
  return constants;
}

const HostKernel* host_kernel(const std::string& name, int length) {
  const auto found = host_kernels().find({name, length});
  return found == host_kernels().end() ? nullptr : &found->second;
}

// Of a function in no namespace.
std::string unmangled(const char* symbol) {
  if (strncmp(symbol, "_Z", 2)) return symbol;
  char* name;
  const size_t length = strtoul(symbol + 2, &name, 10);
  return std::string(name).substr(0, length);
}

void run_example(const Function& function, Dim grid, Dim block, const void* params) {
  static std::mutex one_at_a_time;
  std::lock_guard<std::mutex> lock(one_at_a_time);
  for (const auto& variable : function.module->variables) {
    const auto& on_host = host_constants().at(variable.first);
    memcpy(on_host.first, (void*)variable.second, on_host.second);
  }
  run_grid(*function.example, grid, block, params);
}

// The number after the first `label` at or after `from`, or 0.
double number_after(const std::string& text, const std::string& label, size_t from = 0) {
  const size_t found = text.find(label, from);
  if (found == std::string::npos) return 0;
  char* end;
  const long whole = strtol(&text[found + label.size()], &end, 10);
  return *end == '.' ? whole + (end[1] - '0') / 10.0 : whole;
}

// The plugin keeps its own modules in a primary context for as long as the process lives.
bool is_kept(const Module& module) {
  bool is_built_in = false;
  for (const auto& kernel : host_kernels()) {
    is_built_in |= kernel.first.second != kExample && module.ptx.find(".entry " + kernel.first.first + "(") != std::string::npos;
  }
  return is_built_in && module.context->is_primary;
}

// Grid, block, shared memory, the arguments' size, and the arguments.
auto& last_foreign_launch = *new std::vector<char>;
uintptr_t last_variable;

}  // namespace

bool register_constant(const char* name, void* variable, size_t bytes) {
  return host_constants().insert({name, {variable, bytes}}).second;
}

bool register_kernel(const char* name, int length, HostKernel kernel) {
  require(host_kernels().insert({{name, length}, kernel}).second, std::string("two kernels are called ") + name);
  return true;
}

// Its "cubin" is the PTX itself, which the loader then checks.
API cuLinkCreate_v2(unsigned, void*, void*, std::string** linker) {
  CALL();
  current_context();
  *linker = new std::string;
  count("live linkers");
  return kSuccess;
}

API cuLinkAddData_v2(std::string* linker, int, const char* ptx, size_t bytes, const char*, unsigned, void*, void*) {
  CALL();
  require(bytes == strlen(ptx) + 1, "PTX must end in its NUL");
  *linker = ptx;
  return kSuccess;
}

API cuLinkComplete(std::string* linker, const char** cubin, size_t* bytes) {
  CALL();
  if (stand_in_count("cuLaunchKernel")) count("compiles after a launch");
  *cubin = linker->c_str();
  *bytes = linker->size() + 1;
  return kSuccess;
}

API cuLinkDestroy(std::string* linker) {
  CLEANUP_CALL();
  delete linker;
  count("live linkers", -1);
  return injected;
}

API cuModuleLoadDataEx(Module** module, const char* image, unsigned, void*, void*) {
  CALL();
  const std::string ptx = strncmp(image, "\177ELF", 4) ? image : "";
  const double version = number_after(ptx, "\n.version "), target = number_after(ptx, "\n.target sm_");
  if ((is_nano() && version > 6.51) || target > capability()) return kInvalidPtx;
  if (version > 20) return 222;
  *module = new Module{current_context(), ptx, {}, {}};
  count(is_kept(**module) ? "kept modules" : "live modules");
  return kSuccess;
}

API cuModuleUnload(Module* module) {
  CLEANUP_CALL();
  require(module->context == current_context(), "a module was unloaded in another context");
  count(is_kept(*module) ? "kept modules" : "live modules", -1);
  for (const auto& variable : module->variables) cuMemFree_v2(variable.second);
  delete module;
  return injected;
}

API cuModuleGetFunction(Function** function, Module* module, const char* name) {
  CALL();
  require(module->context == current_context(), "a module was used in another context");
  const std::string& ptx = module->ptx;
  const size_t entry = ptx.find(std::string(".entry ") + name + "(");
  if (!ptx.empty() && entry == std::string::npos) return kNotFound;

  const HostKernel* kernel = host_kernel(name, int(number_after(ptx, ".cu, LENGTH=")));
  require(!kernel || kernel->params_bytes == number_after(ptx, "_param_0[", entry),
          std::string(name) + " has another struct on the host than in its PTX");
  Lock lock(books);
  const Function found{module, kernel, host_kernel(unmangled(name), kExample), kSharedBytes};
  *function = &module->functions.insert({name, found}).first->second;
  return kSuccess;
}

API cuModuleGetGlobal_v2(uintptr_t* address, size_t* bytes, Module* module, const char* name) {
  CALL();
  require(module->context == current_context(), "a module was used in another context");
  if (!module->variables.count(name)) {
    if (const int failure = cuMemAlloc_v2(address, kConstantBytes)) return failure;
    module->variables[name] = *address;
  }
  last_variable = *address = module->variables[name];
  *bytes = kConstantBytes;
  return kSuccess;
}

enum Attribute { kMostThreads = 0, kMostDynamicBytes = 8 };

API cuFuncGetAttribute(int* value, int attribute, Function* function) {
  CALL();
  *value = attribute == kMostThreads ? 1024 : function->most_shared_bytes;
  return attribute == kMostThreads || attribute == kMostDynamicBytes ? kSuccess : kInvalidValue;
}

API cuFuncSetAttribute(Function* function, int attribute, int value) {
  CALL();
  if (attribute != kMostDynamicBytes || value > most_shared_bytes()) return kInvalidValue;
  function->most_shared_bytes = value;
  return kSuccess;
}

// The start of a CUDA_RESOURCE_DESC for rows.
struct Resource {
  int type;
  uintptr_t address;
  unsigned format, channels;
  size_t width, height, pitch;
};

API cuTexObjectCreate(uint64_t* texture, const Resource* rows, const void*, const void*) {
  CALL();
  if (rows->address % 512 || rows->pitch % 32) return kInvalidValue;
  use_device_memory(rows->address, (rows->height - 1) * rows->pitch + rows->width * rows->channels);
  count("live textures");
  *texture = stand_in_count("cuTexObjectCreate");
  return kSuccess;
}

API cuTexObjectDestroy(uint64_t) {
  CLEANUP_CALL();
  count("live textures", -1);
  return injected;
}

API cuLaunchKernel(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, Stream* stream, void**, void** extra) {
  CALL();
  const Dim grid{grid_x, grid_y, grid_z}, block{block_x, block_y, block_z};
  const HostKernel* kernel = function->kernel;
  const size_t bytes = extra ? *static_cast<size_t*>(extra[3]) : 0;
  require(function->module->context == current_context(), "a kernel was launched in another context");
  require(grid.count() && grid_y < 65536 && grid_z < 65536, "a launch's grid is out of range");
  require(block.count() && block.count() <= (kernel ? kernel->most_threads : 1024), "a launch's block is out of range");
  require(!kernel || bytes == kernel->params_bytes, "a kernel's struct has another size in Rust");
  require(shared_bytes <= function->most_shared_bytes, "a launch has more shared memory than its kernel may");
  count("launches on device " + std::to_string(function->module->context->device));

  std::vector<uintptr_t> params((bytes + 7) / 8);
  if (bytes) memcpy(params.data(), extra[1], bytes);
  std::vector<Use> uses;
  Lock lock(books);
  // Padding may hold stale addresses, so only the first word, an address in all of ours, is checked.
  if (bytes >= 8 && (kernel || is_device_memory(params[0]))) uses.push_back(use_device_memory(params[0], 0));

  if (kernel) {
    enqueue(stream, [=] { (void)uses, run_grid(*kernel, grid, block, params.data(), shared_bytes); });
  } else {
    if (function->example && bytes == function->example->params_bytes) {
      enqueue(stream, [=] { (void)uses, run_example(*function, grid, block, params.data()); });
    }
    const unsigned header[] = {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, unsigned(bytes)};
    last_foreign_launch.assign((const char*)header, (const char*)header + sizeof header);
    last_foreign_launch.insert(last_foreign_launch.end(), (char*)params.data(), (char*)params.data() + bytes);
  }
  return kSuccess;
}

extern "C" const char* stand_in_last_foreign_launch() { return last_foreign_launch.data(); }
extern "C" uintptr_t stand_in_last_variable() { return last_variable; }
