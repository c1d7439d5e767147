// A winner in the words of the source.
#pragma once

#include <map>

#include "tune/tuning.hpp"

namespace gpuprof::tune {

// What follows a parameter's name for each scalar in a structure, such as ".sides[2]".
using MemberNames = std::map<Slot, std::string>;

// A sentence for each change. `file` and `line` of the result lead to the names of the kernel's parameters.
std::vector<std::string> source_changes(const KernelResult& result, const TunedKernel& winner,
                                        const MemberNames& members);

}  // namespace gpuprof::tune
