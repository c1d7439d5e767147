// What gpucc does when nvcc runs it in the place of cicc or ptxas.
#pragma once

#include "gpucc/words.hpp"

namespace gpuprof::gpucc {

// link/nvcc_step names these two too.
inline constexpr const char* kStepVariable = "GPUCC_STEP";
inline constexpr const char* kProgramVariable = "GPUCC_PROGRAM";
// "kernels" or "blocks", if they are to time themselves.
inline constexpr const char* kDetailVariable = "GPUCC_STEP_DETAIL";
// Where the real steps are.
inline constexpr const char* kRealPathVariable = "GPUCC_STEP_PATH";

// The word after the option, or "".
std::string value_of(const Words& command, std::string_view option);
// Has the host code that `cicc` has written call the runtime's `function` with `text`. `name` is unique in
// the file.
void announce_to_runtime(const Words& cicc, std::string_view function, std::string_view text,
                         std::string_view name);

// Returns what the user should be told. If the real step fails, this process ends as it did.
Words run_nvcc_step(const std::string& step, const Words& arguments);

}  // namespace gpuprof::gpucc
