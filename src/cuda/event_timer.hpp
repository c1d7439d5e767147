// Times kernels between two CUDA events. That is a few microseconds too long, but unlike CUPTI's records it
// neither adds instructions to a kernel nor holds other kernels back.
#pragma once

#include "cuda/activity.hpp"

namespace gpuprof::cuda {

// For the driver's launch of a kernel that will run, as it is entered. Throws Error.
void begin_timing_by_events(const ApiCall& call);
// For any call, as it is left. Throws Error.
void end_timing_by_events(const ApiCall& call);

// Returns whether any kernel is left. Those that are given up have no times.
bool deliver_timed_kernels(ActivitySink& sink, Flush what);
// Waits for the context's timed kernels and delivers them, as its events are about to go.
void end_timing_in(Context context);

}  // namespace gpuprof::cuda
