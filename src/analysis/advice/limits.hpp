// What limits a kernel, in figures and in a sentence.
#pragma once

#include "analysis/advice/advice.hpp"
#include "analysis/advice/kernel.hpp"

namespace gpuprof::analysis::advice {

// All but its share of the run.
KernelLimit limit_of(const Kernel& kernel, const std::optional<Ceilings>& ceilings, bool is_timed);

// The issue slots, a pipe or the instructions' latency is its limit.
bool is_bound_by_instructions(const Kernel& kernel);

}  // namespace gpuprof::analysis::advice
