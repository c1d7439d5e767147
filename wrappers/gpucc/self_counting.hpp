// What nvcc's steps do for --gpucc-probe=counts, =addresses and =FILE.cu.
#pragma once

#include "gpucc/words.hpp"
#include "probes/ptx/twins.hpp"

namespace gpuprof::gpucc {

// "counts" or "addresses", if kernels are to count themselves.
inline constexpr const char* kCountsVariable = "GPUCC_STEP_COUNTS";
// The command that compiles the user's probe, less its target and output, as a response file has it.
inline constexpr const char* kProbeVariable = "GPUCC_STEP_PROBE";

// For the PTX that `cicc` has just written to `path`. The host code that it has written comes to tell the
// runtime of the twins. If the user's probe does not compile, this process ends as the compiler did.
ptx::Twinned counting_twins_after(const Words& cicc, const std::string& path, std::string_view text);

// Runs `ptxas` again if its `report` shows counting twins that fit fewer warps than their kernels. They then
// spill, and any launch that fits the GPU still does.
void keep_occupancy(const Words& ptxas, const std::string& path, std::string_view report);

}  // namespace gpuprof::gpucc
