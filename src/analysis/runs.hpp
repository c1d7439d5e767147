// Several runs of one program, each of which measured something else.
#pragma once

#include <span>

#include "profile/profile.hpp"

namespace gpuprof::analysis {

bool was_counted(const profile::Profile& run);

// The one that was not counted, or else the first. More than one such is a std::runtime_error.
const profile::Profile& run_with_times(std::span<const profile::Profile> runs);

// That of the first process that has it, or "".
std::string metadata_of(const profile::Profile& run, const std::string& name);

// As if the clock had stood still in its pauses. Their time would swamp every share and comparison.
profile::Profile without_pauses(profile::Profile run);

}  // namespace gpuprof::analysis
