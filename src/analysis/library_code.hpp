// The sampled functions that a program's author did not write, and so cannot change.
#pragma once

#include <vector>

#include "profile/profile.hpp"

namespace gpuprof::analysis {

// A function without source lines is taken for one.
bool is_library_function(const events::Region& region);

// By path: the outermost import of an installed Python module that it lies in, or the root.
std::vector<profile::PathId> imports_of_paths(const profile::Profile& profile);

// Times by path, with those of a library's host code moved to the program's function that calls it, if there
// is one. Imports have none.
std::vector<events::Ticks> charge_to_own_code(const profile::Profile& profile,
                                              std::vector<events::Ticks> ticks);

}  // namespace gpuprof::analysis
