// If the driver refuses CUPTI the counters of one context, CUPTI asks for those of the whole GPU instead.
// When their holder gives them back between the two requests, the start succeeds, and the profiler counts the
// kernels of all processes for as long as it lives. Only CUPTI's requests to the driver tell of that.
#pragma once

#include <cstdint>

namespace gpuprof::cuda {

// How often CUPTI has taken the counters of a whole GPU, since the first call of this function. It must be
// loaded. Throws Error.
uint64_t gpu_wide_reservations();

}  // namespace gpuprof::cuda
