// Code that gpuprof compiles and loads beside the program's. A context must be current, and every function
// throws Error.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cuda/devices.hpp"

namespace gpuprof::cuda {

struct GpuRange {
  uint64_t address = 0;
  uint64_t bytes = 0;
};

// For the current context's GPU. The error has the compiler's message.
std::string cubin_of(const std::string& ptx);
// Those that a cubin has from -lineinfo: one for each file that was linked into it.
std::vector<std::string> ptx_in(std::string_view cubin);
// Empty if the cubin does not have the kernel.
std::string_view machine_code_in(std::string_view cubin, const std::string& kernel);

// It is unloaded when it goes.
class OwnModule {
 public:
  explicit OwnModule(const std::string& image);
  OwnModule(const OwnModule&) = delete;
  OwnModule& operator=(const OwnModule&) = delete;
  ~OwnModule();

  void* handle() const { return handle_; }

 private:
  void* handle_ = nullptr;
};

// These two give nothing if the module has none of this name.
void* function_in(void* module, const std::string& name);
std::optional<GpuRange> variable_in(void* module, const std::string& name);

// Of either kind of handle.
void* function_of(void* kernel);
std::vector<uint32_t> parameter_bytes_of(void* function);

struct FunctionUsage {
  uint32_t registers = 0;
  uint32_t local_bytes = 0;
  uint32_t static_shared_bytes = 0;
};
FunctionUsage usage_of(void* function);
void set_carve_out(void* function, int percent);

struct MultiprocessorLimits {
  uint32_t threads = 0;
  uint32_t blocks = 0;
  uint32_t shared_bytes = 0;
};
MultiprocessorLimits limits_of_multiprocessor();

// The start of the range of addresses that was reserved for it, or 0. It does not throw.
uint64_t allocation_of(uint64_t address);
void copy_in_stream(uint64_t to, GpuRange from, void* stream);

}  // namespace gpuprof::cuda
