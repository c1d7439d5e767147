#pragma once

#include "profile/profile.hpp"

namespace gpuprof::analysis {

// Gives a profile that was summed from a whole trace its waits, their causes and its critical path.
void add_causality(const std::shared_ptr<flows::Graph>& graph, profile::Profile& profile);

}  // namespace gpuprof::analysis
