// Which launches of a run are worth counting in the next.
#pragma once

#include <string>

#include "profile/profile.hpp"

namespace gpuprof::analysis {

// Both are lists for GPUPROF_KERNELS.
struct Picks {
  // A typical launch of each geometry that matters.
  std::string counted;
  // That of each kernel's chief geometry, as counts by line are sums over launches.
  std::string by_line;
  size_t kernels = 0;
  // Of all kernels' time.
  double share = 0;
};

// Of the kernels that have `least_share` of all kernels' time or more.
Picks pick_launches(const profile::Profile& run, double least_share);

}  // namespace gpuprof::analysis
