// Launches a kernel's winner in its place, wherever the winner's assumptions hold.
#pragma once

#include "tune/tuning.hpp"

namespace gpuprof::tuner {

// Before CUDA is initialised. With no `ptx` the winner lies in the kernel's module, where gpucc has built it,
// and otherwise it is compiled at the kernel's first launch. Throws cuda::Error.
void use_winner(const tune::TunedKernel& winner, std::string ptx = "");

tune::Use use_so_far();

}  // namespace gpuprof::tuner
