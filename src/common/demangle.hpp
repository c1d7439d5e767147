#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuprof {

// The symbol itself if it is not a C++ name.
std::string demangled(const std::string& symbol);

// What demangled() uses for the names that the C++ library refuses: all of more than 1,024 characters. It
// spells them as that library would. What it cannot read, such as an expression, becomes "...".
std::optional<std::string> demangled_at_any_length(std::string_view symbol);

}  // namespace gpuprof
