#pragma once

#include <string_view>

namespace gpuprof {

// Writes "gpuprof: TEXT" to standard error in one piece, leaving stdio, errno and signals as they were.
void tell_user(std::string_view text, std::string_view speaker = "gpuprof") noexcept;
// For whole lines. It allocates nothing.
void tell_user_verbatim(std::string_view lines) noexcept;

// False once descriptor 2 is another file than when gpuprof was loaded: it may hold the program's data, and
// nothing is written to it.
bool has_standard_error() noexcept;

}  // namespace gpuprof
