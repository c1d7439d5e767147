#pragma once

#include <string_view>

namespace gpuprof {

// Writes "gpuprof: TEXT" to standard error in one piece, leaving stdio, errno and signals as they were.
void tell_user(std::string_view text, std::string_view speaker = "gpuprof") noexcept;
// For whole lines. It allocates nothing.
void tell_user_verbatim(std::string_view lines) noexcept;

// For the runtime, which the program has not asked to speak: another file that takes descriptor 2 from now on
// may hold the program's data.
void pin_standard_error() noexcept;
// Without it nothing is written.
bool has_standard_error() noexcept;

}  // namespace gpuprof
