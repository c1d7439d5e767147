// Watches a whole run for the kernels that matter, and for what stays the same over their launches.
#pragma once

namespace gpuprof::tuner {

// For the task's steps `time` and `survey`. The process writes what it found as it exits. Throws cuda::Error.
void start_survey();

}  // namespace gpuprof::tuner
