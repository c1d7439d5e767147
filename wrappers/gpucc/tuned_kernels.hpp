// What --gpucc-tuning adds to a command, and to the PTX that cicc writes.
#pragma once

#include "gpucc/words.hpp"

namespace gpuprof::gpucc {

// The tuning file, for nvcc's steps.
inline constexpr const char* kTuningVariable = "GPUCC_STEP_TUNING";
// The architectures that cicc is run for.
inline constexpr const char* kTargetsVariable = "GPUCC_STEP_TARGETS";

// Those that won in the file, if there is one, and those of a build that gpuprof tune has started. Throws
// std::runtime_error for a file that cannot be used.
Words tuned_macros(const std::string& file);
bool has_tuned_kernels(const std::string& file);

// The winners of those kernels of `text` whose code is still the same. The host code that `cicc` has written
// comes to tell the runtime of them.
std::string winners_after(const Words& cicc, std::string_view text, Words& notices);

}  // namespace gpuprof::gpucc
