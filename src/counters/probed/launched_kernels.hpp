// Remembers the kernels that the program has launched, counted or not. Any thread may call these.
#pragma once

#include <vector>

#include "cuda/devices.hpp"
#include "probes/abi/stamps.hpp"

namespace gpuprof::counters {

// In the current context.
void note_launched_kernel(void* handle);
// Those of the context that have not been taken for this level.
std::vector<void*> take_launched_kernels(cuda::Context context, events::CountLevel level);
// For when handles may have ceased to be valid.
void forget_launched_kernels();

}  // namespace gpuprof::counters
