// The arguments of the driver's launches, as a listener gets them.
#pragma once

#include "cuda/callbacks.hpp"

namespace gpuprof::cuda {

struct KernelLaunch {
  // Either kind of handle. Null if the call is going to fail.
  void* kernel = nullptr;
  events::Extent grid{};
  events::Extent block{};
  uint32_t shared_bytes = 0;
  // Null only for the legacy default stream.
  void* stream = nullptr;
  // Null also if they are given in one buffer.
  void** arguments = nullptr;
  // It is not cooperative, and has no attributes.
  bool is_plain = false;
};

// For a call that has a `kernel_name`.
KernelLaunch launch_of(const ApiCall& call);

// The driver loads a kernel at its first launch, and may run a kernel of its own for that. This has it do so
// now, and returns whether it did.
bool load_kernel(const ApiCall& call);

// False for a stream that is being captured.
bool runs_work(void* stream);

}  // namespace gpuprof::cuda
