// Which launches of a run are worth counting in the next.
#pragma once

#include <string>

#include "profile/profile.hpp"

namespace gpuprof::analysis {

struct PickedKernels {
  // Two lists for GPUPROF_KERNELS: a typical launch of each geometry that matters, and that of each kernel's chief
  // geometry, as counts by line are sums over launches.
  std::string counted;
  std::string by_line;
  size_t kernels = 0;
  // Of all kernels' time.
  double share = 0;
  // Of the launches to count.
  double seconds = 0;
};

// CUPTI counts flops and instructions by patching a kernel, which then takes up to this many times as long.
inline constexpr double kPatchedSlowdown = 300;

struct Picks {
  PickedKernels patched;
  // Those that would take minutes if they were patched.
  PickedKernels too_long;
};

// Of the kernels that have `least_share` of all kernels' time or more.
Picks pick_launches(const profile::Profile& run, double least_share);

}  // namespace gpuprof::analysis
