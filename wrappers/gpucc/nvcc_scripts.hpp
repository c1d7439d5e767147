// A script that runs nvcc, as Kokkos's nvcc_wrapper does, rewrites its options in ways of its own. So gpucc
// leaves them alone, and has the script find gpucc in nvcc's place.
#pragma once

#include "gpucc/installation.hpp"
#include "gpucc/invocation.hpp"

namespace gpuprof::gpucc {

// Runs the command, and returns whether it came to gpucc. If it fails, this process ends as it did. `options`
// are gpucc's own.
bool run_nvcc_script(const Words& command, const Words& options, const Installation& installation);

// In nvcc's place: gives the script's environment back, and returns the words that gpucc would have had in
// front of the real nvcc.
Words words_from_nvcc_script(const Words& arguments);

}  // namespace gpuprof::gpucc
