// How long a run would take if some of its work took another time, and all else waited as it had to.
#pragma once

#include <functional>
#include <span>

#include "profile/profile.hpp"

namespace gpuprof::analysis {

// The factor for the time that a process spends in a path itself, without its waits.
using Scenario = std::function<double(uint32_t process, profile::PathId path)>;

// For each, by how many seconds the run gets shorter. The profile must have its causality.
std::vector<double> replay(const profile::Profile& profile, std::span<const Scenario> scenarios);

}  // namespace gpuprof::analysis
