// Whether a source file is the programmer's own.
#pragma once

#include <string_view>

namespace gpuprof {

// A header of the system, the C++ library or the CUDA toolkit, or a file that nvcc wrote.
bool is_foreign_file(std::string_view path);

// One of those, or a file of Python or of a package that is installed for it.
bool is_library_file(std::string_view path);

}  // namespace gpuprof
