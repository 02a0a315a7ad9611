// Modules and launches. The plugin's own PTX stands for the same kernels compiled for the host.
// Any other kernel cannot run, so its launch is only recorded.
#include <cstdlib>
#include <cstring>

#include "blocks.h"
#include "driver.h"

struct Function {
  Context* context;
  const HostKernel* kernel;  // null if it is not one of the plugin's
};

struct Module {
  Context* context;
  std::string ptx;  // empty for a cubin
  std::map<std::string, Function> functions;
};

namespace {

auto& host_kernels() {
  static auto& kernels = *new std::map<std::pair<std::string, int>, HostKernel>;
  return kernels;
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
    is_built_in |= module.ptx.find(".entry " + kernel.first.first + "(") != std::string::npos;
  }
  return is_built_in && module.context->is_primary;
}

// Grid, block, the arguments' size, and the arguments.
auto& last_foreign_launch = *new std::vector<char>;

}  // namespace

bool register_kernel(const char* name, int length, HostKernel kernel) {
  require(host_kernels().insert({{name, length}, kernel}).second, std::string("two kernels are called ") + name);
  return true;
}

API cuModuleLoadDataEx(Module** module, const char* image, unsigned, void*, void*) {
  CALL();
  const std::string ptx = strncmp(image, "\177ELF", 4) ? image : "";
  const double version = number_after(ptx, "\n.version "), target = number_after(ptx, "\n.target sm_");
  if (is_nano() && (version > 6.51 || target > 53)) return kInvalidPtx;
  if (version > 20) return 222;
  *module = new Module{current_context(), ptx, {}};
  count(is_kept(**module) ? "kept modules" : "live modules");
  return kSuccess;
}

API cuModuleUnload(Module* module) {
  CLEANUP_CALL();
  require(module->context == current_context(), "a module was unloaded in another context");
  count(is_kept(*module) ? "kept modules" : "live modules", -1);
  delete module;
  return injected;
}

API cuModuleGetFunction(Function** function, Module* module, const char* name) {
  CALL();
  require(module->context == current_context(), "a module was used in another context");
  const std::string& ptx = module->ptx;
  const size_t entry = ptx.find(std::string(".entry ") + name + "(");
  if (!ptx.empty() && entry == std::string::npos) return kNotFound;

  const auto found = host_kernels().find({name, int(number_after(ptx, ".cu, LENGTH="))});
  const HostKernel* kernel = found == host_kernels().end() ? nullptr : &found->second;
  require(!kernel || kernel->params_bytes == number_after(ptx, "_param_0[", entry),
          std::string(name) + " has another struct on the host than in its PTX");
  Lock lock(books);
  *function = &module->functions.insert({name, {module->context, kernel}}).first->second;
  return kSuccess;
}

API cuFuncGetAttribute(int* value, int attribute, Function*) {
  CALL();
  *value = 1024;
  return attribute == 0 ? kSuccess : kInvalidValue;  // only the most threads in a block
}

API cuLaunchKernel(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned, Stream* stream, void**, void** extra) {
  CALL();
  const Dim grid{grid_x, grid_y, grid_z}, block{block_x, block_y, block_z};
  const HostKernel* kernel = function->kernel;
  const size_t bytes = extra ? *static_cast<size_t*>(extra[3]) : 0;
  require(function->context == current_context(), "a kernel was launched in another context");
  require(grid.count() && grid_y < 65536 && grid_z < 65536, "a launch's grid is out of range");
  require(block.count() && block.count() <= (kernel ? kernel->most_threads : 1024), "a launch's block is out of range");
  require(!kernel || bytes == kernel->params_bytes, "a kernel's struct has another size in Rust");
  count("launches on device " + std::to_string(function->context->device));

  std::vector<uintptr_t> params((bytes + 7) / 8);
  if (bytes) memcpy(params.data(), extra[1], bytes);
  std::vector<Use> uses;
  Lock lock(books);
  // Padding may hold stale addresses, so only the first word, an address in all of ours, is checked.
  if (bytes >= 8 && (kernel || is_device_memory(params[0]))) uses.push_back(use_device_memory(params[0], 0));

  if (kernel) {
    enqueue(stream, [=] { (void)uses, run_grid(*kernel, grid, block, params.data()); });
  } else {
    const unsigned header[] = {grid_x, grid_y, grid_z, block_x, block_y, block_z, unsigned(bytes)};
    last_foreign_launch.assign((const char*)header, (const char*)header + sizeof header);
    last_foreign_launch.insert(last_foreign_launch.end(), (char*)params.data(), (char*)params.data() + bytes);
  }
  return kSuccess;
}

extern "C" const char* stand_in_last_foreign_launch() { return last_foreign_launch.data(); }
