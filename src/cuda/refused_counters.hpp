// If the driver refuses CUPTI the counters of one context, CUPTI asks for those of the whole GPU instead.
// When their holder gives them back between the two requests, the start succeeds, and the profiler counts the
// kernels of all processes for as long as it lives. Only the driver's first answer tells of that.
#pragma once

#include <cstdint>

namespace gpuprof::cuda {

// How often the driver has told this process that another has the counters, since the first call of this
// function. CUPTI must be loaded. Throws Error.
uint64_t counter_refusals();

}  // namespace gpuprof::cuda
