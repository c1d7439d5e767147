#pragma once

#include <tuple>

#include "decode/wait_targets.hpp"

namespace gpuprof::decode {

// A host call that may have issued GPU work.
struct LaunchCall {
  static constexpr uint32_t kNoLine = UINT32_MAX;

  // 0 for work whose call was not recorded.
  uint32_t correlation = 0;
  uint32_t source_line = kNoLine;
  uint64_t ticks = 0;
  uint64_t time = 0;
  uint64_t callsite = 0;
  events::LocationId thread = 0;
  // False for a call that is not known as one that issues work.
  bool is_certain = false;
  // The string that names the construct or the kernel of Kokkos that it lies in, or 0.
  uint32_t label = 0;

  auto key() const { return std::tuple(correlation, !is_certain, time); }
};

// What a thread's decoder asks of the GPU's work, and tells of its launches. A whole spool has all the
// answers, and one that is still being written has the latest.
class LaunchLog {
 public:
  virtual ~LaunchLog() = default;
  virtual bool has_work(uint32_t correlation) const = 0;
  // The last work in the scope that was issued before this correlation id.
  virtual std::optional<WaitTarget> awaited(uint64_t scope, uint32_t before) = 0;
  // Of a stream that has work.
  virtual std::optional<events::LocationId> location_of(uint64_t scope) const = 0;
  virtual void add(const LaunchCall& launch) = 0;
  virtual void end(uint32_t correlation, spool::CallOutcome outcome) = 0;
};

}  // namespace gpuprof::decode
