// Times that can be set beside a run's length, whatever its numbers of ranks, threads and GPUs.
#pragma once

#include <span>

#include "profile/profile.hpp"

namespace gpuprof::analysis {

// On the host, a process has the time of the thread that has the most. On GPUs it has that of all its
// streams, over its number of GPUs.
struct ElapsedTime {
  // Over the processes, in seconds.
  double sum = 0;
  double greatest = 0;
  // An index of Profile::processes.
  size_t slowest = 0;
};

inline constexpr size_t kNoKey = SIZE_MAX;

// `keys` has one for each path, and paths with the same key count as one. With `counts`, which has a flag for
// each process, the others are left out.
std::map<size_t, ElapsedTime> elapsed_times(const profile::Profile& profile, std::span<const size_t> keys,
                                            events::Ticks profile::Measures::*measure,
                                            const std::vector<bool>& counts = {});

}  // namespace gpuprof::analysis
