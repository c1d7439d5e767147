// Memory for counting twins, and a way to it that none of the program's streams waits for.
#pragma once

#include <atomic>
#include <optional>
#include <span>
#include <string>

#include "cuda/devices.hpp"
#include "probes/abi/collection.hpp"

namespace gpuprof::cuda {

// It belongs to the context that is current when it is made, which must be current in every call, and it goes
// with that context. Any thread may use it. Every function throws Error.
class CountChannel {
 public:
  struct Memory {
    uint64_t on_gpu = 0;
    // Null for the GPU's own. It can still be read when the context has ended.
    std::byte* on_host = nullptr;
  };

  struct Variable {
    uint64_t address = 0;
    std::string contents;
  };

  CountChannel();

  // It starts as zeros.
  Memory allocate_on_gpu(size_t bytes) const;
  static Memory allocate_on_host(size_t bytes);

  // Empty if the module has none of this name.
  std::optional<Variable> read_variable(void* module, const std::string& name) const;
  void write(uint64_t address, uint32_t value) const;

  // Queues the jobs in `stream`, or with null in the channel's own.
  void collect(void* stream, std::span<const events::CollectJob> jobs) const;
  // For the channel's own stream.
  void wait() const;

 private:
  // The channel's own, once is_work_for_counts() knows it.
  void* unseen_stream() const;

  const size_t channel_;
  mutable std::atomic<bool> is_stream_noted_ = false;
  void* stream_ = nullptr;
  void* collect_kernel_ = nullptr;
};

// Whether it is a channel's, and so no work of the program's.
bool is_work_for_counts(const events::GpuWork& work, const char* kernel_name);

}  // namespace gpuprof::cuda
