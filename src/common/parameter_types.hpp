#pragma once

#include <string>
#include <string_view>

namespace gpuprof {

// Spells a list of parameters, as a source has it between its parentheses, as the demangler would but for
// spaces: with const behind its type and with no names, so "const double x[], unsigned n = 1" is "double
// const*,unsigned int".
std::string parameter_types(std::string_view parameters);

}  // namespace gpuprof
