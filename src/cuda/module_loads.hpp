// As the driver loads a module into a context, it may clear the module's variables with a kernel of its own.
#pragma once

#include <chrono>
#include <set>

#include "cuda/callbacks.hpp"

namespace gpuprof::cuda {

// Foresees the loads. It has no lock of its own.
class ModuleLoads {
 public:
  // Besides launches, for the driver's functions.
  static bool concern(const ApiFunction& function);

  // For each such call or launch, as it is entered in a context. It is true once for each library there.
  bool may_come_in(const ApiCall& call);
  void context_ending(Context context);

 private:
  bool is_first_use_of_kernel(Context context, void* kernel);

  using Handles = std::set<std::pair<Context, void*>>;
  Handles used_libraries_;
  Handles used_kernels_;
};

bool is_cleared_by_a_kernel(std::string_view cubin);

// Waits for the context's work, but no longer than this, as that work may be waiting for the caller.
bool becomes_idle(Context context, std::chrono::milliseconds limit);

}  // namespace gpuprof::cuda
