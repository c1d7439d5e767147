#pragma once

#include <cstdint>

#include "channel/clock.hpp"
#include "runtime/core/session.hpp"

namespace gpuprof::runtime {

// Tells when one thread does something as often as a function that is throttled, and when that is over.
class Flood {
 public:
  // Counts one more.
  bool count() noexcept {
    if (++count_ % kStretch == 0) [[unlikely]]
      review();
    return is_on_;
  }
  bool is_on() const { return is_on_; }

 private:
  static constexpr uint64_t kStretch = 256;

  void review() noexcept {
    const Settings& settings = current_session()->settings();
    const uint64_t now = channel::sample_clock().nanoseconds;
    is_on_ = settings.throttles && count_ >= settings.throttle.calls &&
             now - reviewed_ < kStretch * settings.throttle.nanoseconds_per_call;
    reviewed_ = now;
  }

  uint64_t count_ = 0;
  uint64_t reviewed_ = 0;
  bool is_on_ = false;
};

}  // namespace gpuprof::runtime
