#pragma once

#include <deque>
#include <map>
#include <optional>

#include "decode/stream_locations.hpp"

namespace gpuprof::decode {

struct WaitTarget {
  // Of the last call before the wait that issued work in its scope.
  uint32_t correlation;
  // Empty for a wait for a whole context.
  std::optional<events::LocationId> stream;
};

// Finds what a wait waited for, at eight bytes for each launch.
class WaitTargets {
 public:
  void add_work(const events::GpuWork& work);
  // No wait will come for more than the last thousand launches before this work.
  void pass_work(const events::GpuWork& work);
  // Gives each stream that has work its location. After this any thread may call the next two.
  void locate_streams(StreamLocations& locations);
  std::optional<WaitTarget> find(uint64_t scope, uint32_t before) const;
  std::optional<events::LocationId> location_of(uint64_t scope) const;

 private:
  struct Scope {
    // Rising.
    std::deque<uint32_t> correlations;
    size_t work_ahead = 0;
    std::optional<events::LocationId> stream;
  };

  std::map<uint64_t, Scope> scopes_;
  // The first work of each stream that has no location yet.
  std::map<uint64_t, events::GpuWork> unlocated_;
};

}  // namespace gpuprof::decode
