// Follows the memory that the program's kernels can reach, through the driver's calls.
#pragma once

#include <map>
#include <mutex>

#include "cuda/callbacks.hpp"
#include "cuda/jit.hpp"

namespace gpuprof::cuda {

// Any thread may call it.
class Allocations {
 public:
  struct Reachable {
    // With managed memory.
    std::vector<GpuRange> on_gpu;
    std::vector<GpuRange> on_host;
    // There is more: of another GPU or process, of a graph, or from the GPU's heap.
    bool has_foreign_memory = false;
  };

  static bool concern(const ApiFunction& function);
  // For such a call, as it is left.
  void note(const ApiCall& call);
  void note_foreign_memory();
  void context_ending(Context context);

  // From the current context. Throws Error.
  Reachable reachable() const;

 private:
  struct Allocation {
    uint64_t bytes;
    Context context;
  };

  mutable std::mutex mutex_;
  std::map<uint64_t, Allocation> by_address_;
  bool has_foreign_memory_ = false;
};

}  // namespace gpuprof::cuda
