// What only a whole trace shows: who waited for whom and why, and the critical path. docs/waits.md defines
// each. Paths and processes are numbered as in the profile.
#pragma once

#include <memory>

#include "analysis/flows/graph.hpp"

namespace gpuprof::profile {

struct PathWait {
  uint32_t path = 0;
  flows::WaitKind kind = flows::WaitKind::late_sender;
  uint64_t count = 0;
  events::Ticks ticks = 0;
};

// The waiting of ranks that one call path of one process caused.
struct Cause {
  uint32_t process = 0;
  uint32_t path = 0;
  double direct = 0;
  // Of those that waited in turn for the ranks that it held up.
  double indirect = 0;

  double ticks() const { return direct + indirect; }
};

struct CriticalPath {
  // By path and by process.
  std::vector<events::Ticks> in_path;
  std::vector<events::Ticks> in_process;
  // The part of a launching call's time above in which its work was on the way to its start.
  std::vector<events::Ticks> in_gaps;
  // These two are in no path: before its first process began, and a shared GPU's changing over between
  // processes.
  events::Ticks unborn = 0;
  events::Ticks changeovers = 0;
  events::Ticks length = 0;
};

struct Causality {
  // Reading it moves its caches, so one thread at a time may.
  std::shared_ptr<flows::Graph> graph;
  std::vector<PathWait> waits{};
  std::vector<Cause> causes{};
  CriticalPath critical{};
};

}  // namespace gpuprof::profile
