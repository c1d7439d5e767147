#pragma once

#include <chrono>
#include <optional>

#include "common/file.hpp"
#include "spooler/receiver.hpp"

namespace gpuprof::spooler {

// A throttled function may become slow later, so it is recorded again from time to time. The process cannot
// see to that itself: its hooks are gone, and it has no thread of ours.
class ThrottleReview {
 public:
  using Clock = std::chrono::steady_clock;

  // Call it often once a function is throttled. `memory` is the process's, if that has lent it. Returns when
  // it is next due.
  Clock::time_point keep_up(Receiver& receiver, const File* memory);

 private:
  std::optional<Clock::time_point> first_;
  Clock::time_point due_;
};

}  // namespace gpuprof::spooler
