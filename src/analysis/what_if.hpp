// How long a run would take if named parts of it were faster. docs/waits.md has the method.
#pragma once

#include <span>

#include "profile/profile.hpp"

namespace gpuprof::analysis {

struct Speedup {
  // Of a function, region, call, kernel or copy, or "kernels", "copies" or "network".
  std::string name;
  double factor = 1;
};

struct SpeedupEffect {
  Speedup speedup;
  // The regions that its name matches.
  std::vector<std::string> regions{};
  // Summed over threads and streams, without waits; and the part of that on the critical path.
  double seconds = 0;
  double critical_seconds = 0;
  // What the run gains from it alone, and would if it took no time.
  double saved_seconds = 0;
  double most_saved_seconds = 0;
};

struct WhatIf {
  double seconds = 0;
  double predicted_seconds = 0;
  // If the threads that seem to poll need all their time.
  double longest_seconds = 0;
  std::vector<SpeedupEffect> effects{};
  std::vector<std::string> notes{};
};

// The profile has its causality and no pauses. A name that matches nothing is a std::runtime_error.
WhatIf what_if(const profile::Profile& profile, std::span<const Speedup> speedups);

}  // namespace gpuprof::analysis
