// A profile summed over its locations.
#pragma once

#include <span>
#include <vector>

#include "profile/profile.hpp"

namespace gpuprof::analysis {

struct PathTotal {
  profile::PathId path;
  size_t depth;
  profile::Measures measures;
};

// Each path comes before its children, and of siblings the one with the most time comes first.
std::vector<PathTotal> call_tree(const profile::Profile& profile);

// The measures of the root, which call_tree() leaves out.
inline constexpr const char* kOutsideRegions = "(outside every region)";
profile::Measures outside_regions(const profile::Profile& profile);

std::map<std::string, profile::Statistics> value_totals(std::span<const profile::LocationProfile> locations);

struct RegionTotal {
  uint32_t region;
  bool on_gpu;
  profile::Measures measures{};
};

// Sums paths by their regions. A recursion's inclusive time and counts are those of its outermost calls.
class Flattener {
 public:
  explicit Flattener(const profile::Profile& profile);

  // A number for each region on the host, and another for it on the GPU. The root's is that of the
  // index after the last region.
  static size_t key_of(uint32_t region, bool on_gpu) { return 2 * size_t{region} + (on_gpu ? 1 : 0); }
  size_t key_of(profile::PathId path) const;
  bool is_outermost(profile::PathId path) const { return is_outermost_[path]; }

  // The most exclusive time first.
  std::vector<RegionTotal> flatten(std::span<const profile::LocationProfile> locations) const;

 private:
  const profile::Profile& profile_;
  std::vector<bool> is_outermost_;
};

// Whether a user means it by that name.
bool is_called(const events::Region& region, const std::string& name);

// Anything on a stream that is not a copy, a memset or a tool's own mark.
bool is_kernel(const events::Region& region, bool on_gpu);

// For each path, whether it is an MPI call or lies inside one.
std::vector<bool> paths_in_mpi(const profile::Profile& profile);

// The share of some GPU work that ran beside a kernel. Empty if kernels were serialised for all of it.
std::optional<double> overlap_of(const profile::Measures& measures);

bool is_too_short_for_sensor(const profile::Profile& profile, const profile::Measures& measures);

// The profile's gaps, and one for the processes that were cut short.
std::vector<std::string> gaps_of(const profile::Profile& profile);

}  // namespace gpuprof::analysis
