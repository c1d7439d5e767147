// The parts of a demangled name.
#pragma once

#include <string>
#include <string_view>

namespace gpuprof {

// What follows a function's name and marks a part of it, such as " [OpenMP loop, line 2]". Most have none.
std::string_view outline_label(std::string_view name);

// Whether it has the form of a C++ function's name.
bool is_code(std::string_view name);

// Without "void", anonymous namespaces and the tag of the C++ library's ABI.
std::string without_filler(std::string_view name);

// Replaces by "..." what lies inside more than `depth` brackets of these kinds.
std::string collapsed(std::string_view name, std::string_view opening, std::string_view closing,
                      size_t depth);

// Of a name whose brackets are collapsed, what follows its return type and scopes.
std::string_view unqualified(std::string_view name);

// Without what without_filler() takes, and its parameters.
std::string without_parameters(std::string_view name);

// Without its return type, scopes, template arguments and parameters, but with its label.
std::string bare_name(std::string_view name);

// Whether `given` is that name, with or without its return type, outer scopes, template arguments and
// parameters.
bool names_function(std::string_view given, std::string_view name);

}  // namespace gpuprof
