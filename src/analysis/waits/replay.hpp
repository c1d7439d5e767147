// How long a run would take if some of its work took another time, and all else waited as it had to.
#pragma once

#include <functional>
#include <span>

#include "profile/profile.hpp"

namespace gpuprof::analysis {

// The factor for the time that a process spends in a path itself, without its waits.
using Scenario = std::function<double(uint32_t process, profile::PathId path)>;

// What to make of the threads that seem to have polled until they were told to stop.
enum class Pollers : uint8_t { stop_when_told, need_their_time };

// For each, by how many seconds the run gets shorter. The profile must have its causality.
std::vector<double> replay(const profile::Profile& profile, std::span<const Scenario> scenarios,
                           Pollers pollers = Pollers::stop_when_told);

}  // namespace gpuprof::analysis
