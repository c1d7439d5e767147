// The chain of work, through threads, streams and ranks, in which nothing waited and that ends with the run.
#pragma once

#include "profile/profile.hpp"

namespace gpuprof::analysis {

profile::CriticalPath critical_path(const profile::Profile& profile, flows::Graph& graph);

// Its time by path. Paths that differ only in how often a function calls itself count for the shortest of
// them.
std::vector<events::Ticks> critical_without_recursion(const profile::Profile& profile);

struct CriticalSpan {
  events::LocationId location;
  events::Ticks from;
  events::Ticks to;
};

// Where it lies between two times, the earliest first. If there are over `most`, the shortest are left out.
std::vector<CriticalSpan> critical_spans(const profile::Profile& profile, events::Ticks from,
                                         events::Ticks to, size_t most);

// What the run's time goes into.
enum class Bound : uint8_t {
  host,
  kernels,
  copies,
  gpu_calls,
  shared_gpu,
  communication,
  file_io,
  threading,
  blocked,
  start_up,
  measurement
};
inline constexpr size_t kBounds = 11;

inline bool is_programs_own(Bound bound) { return bound < Bound::start_up; }

// By path.
std::vector<Bound> bounds_of_paths(const profile::Profile& profile);
// Of the critical path, by Bound.
std::array<events::Ticks, kBounds> bounds_of_run(const profile::Profile& profile);

}  // namespace gpuprof::analysis
