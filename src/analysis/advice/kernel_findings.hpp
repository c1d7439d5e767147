// Applies the rules to a kernel, and asks the model what each remedy would gain.
#pragma once

#include <deque>

#include "analysis/advice/rules.hpp"

namespace gpuprof::analysis::advice {

// One for each rule that holds, over all of the kernel's geometries and the places that launch it. They have
// their `kernel_gain` and `cuts`, but no share of the run.
std::vector<Finding> kernel_findings(const std::deque<Kernel>& geometries, const Sites& sites,
                                     const std::optional<Ceilings>& ceilings);

}  // namespace gpuprof::analysis::advice
