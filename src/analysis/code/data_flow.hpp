// Which instruction wrote the registers that another reads. Code is read by its addresses, so of two branches the
// later one counts.
#pragma once

#include "analysis/code/code.hpp"

namespace gpuprof::analysis::code {

inline constexpr size_t kNoStep = SIZE_MAX;

struct Writers {
  size_t earlier = kNoStep;
  // In the last iteration of the reader's innermost loop.
  size_t carried = kNoStep;
};

// By step, for each of its sources.
using DataFlow = std::vector<std::vector<Writers>>;

DataFlow data_flow_of(const Code& code);

}  // namespace gpuprof::analysis::code
