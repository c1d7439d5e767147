// How well OpenMP's threads were used. docs/programming-models.md defines each figure.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "profile/profile.hpp"

namespace gpuprof::analysis {

// Its ticks are summed over processes.
struct ParallelRegion {
  profile::PathId path = profile::kRoot;
  uint64_t processes = 0;
  uint64_t forks = 0;
  // Of all its threads.
  uint64_t visits = 0;
  // From fork to join.
  events::Ticks length = 0;
  // These three are summed over its threads too.
  events::Ticks work = 0;
  events::Ticks imbalance = 0;
  events::Ticks locks = 0;
  // The barrier and the lock with the most of those.
  profile::PathId worst_barrier = profile::kRoot;
  profile::PathId worst_lock = profile::kRoot;

  double threads() const { return forks > 0 ? static_cast<double>(visits) / static_cast<double>(forks) : 0; }
  // A part of the length: the mean thread's time.
  double of_mean_thread(events::Ticks ticks) const {
    return forks > 0 ? static_cast<double>(ticks) / threads() : 0;
  }
  double overhead() const {
    return std::max(0.0, static_cast<double>(length) - of_mean_thread(work + imbalance + locks));
  }
};

// One for each call path that has forked.
std::vector<ParallelRegion> parallel_regions(const profile::Profile& profile);
// One for each region, with the path in which it took longest.
std::vector<ParallelRegion> by_region(const profile::Profile& profile,
                                      const std::vector<ParallelRegion>& paths);

// For each path, the innermost parallel region that it is or lies in, or the root.
std::vector<profile::PathId> enclosing_regions(const profile::Profile& profile);

// Over the processes that have forked. The shares are of all threads' time, and add up to 1.
struct ThreadUse {
  uint64_t threads = 0;
  // Means over the processes.
  double serial_seconds = 0;
  double parallel_seconds = 0;
  double efficiency = 0;
  double serial = 0;
  double imbalance = 0;
  double locks = 0;
  double overhead = 0;
};

// Empty unless a region had several threads.
std::optional<ThreadUse> thread_use(const profile::Profile& profile);

}  // namespace gpuprof::analysis
