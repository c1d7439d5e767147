#pragma once

#include "analysis/source_lines.hpp"

namespace gpuprof::analysis {

// The library whose kernel it is, by its demangled name; "" if the program's author can change its code.
std::string library_of(const std::string& kernel, const KernelLines& lines);

}  // namespace gpuprof::analysis
