#pragma once

#include "analysis/code/code.hpp"

namespace gpuprof::analysis::code {

// Sets each step's kind, its routine's name as users know it, and how much of it is avoidable.
void label_kinds(Code& code);

}  // namespace gpuprof::analysis::code
