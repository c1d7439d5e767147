// Passes each wait for a rank down the chain of waits, to the work that delayed the first of them.
#pragma once

#include "profile/profile.hpp"

namespace gpuprof::analysis {

// The greatest first. Their sum is that of the waits.
std::vector<profile::Cause> causes_of_waits(const profile::Profile& profile, flows::Graph& graph);

}  // namespace gpuprof::analysis
