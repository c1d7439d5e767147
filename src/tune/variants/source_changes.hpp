// A winner in the words of the source.
#pragma once

#include "tune/tuning.hpp"

namespace gpuprof::tune {

// A sentence for each change. `file` and `line` of the result lead to the names of the kernel's parameters.
std::vector<std::string> source_changes(const KernelResult& result, const TunedKernel& winner);

}  // namespace gpuprof::tune
