#pragma once

#include <algorithm>
#include <utility>

#include "events/definitions.hpp"

namespace gpuprof::flows {

// A thread's polls of any kind that are one wait, if the last of them succeeds. A loop of them may hold
// wrappers, locks and other short calls, but work between two polls is no waiting.
class PollSeries {
 public:
  using Ticks = events::Ticks;

  // Of the gap between two polls.
  struct Limits {
    // If the thread may have slept in it.
    Ticks longest_sleep;
    // If it is known to have run.
    Ticks longest_detour;
  };

  // Returns when the series began.
  Ticks enter_poll(Ticks time, bool is_sampled, const Limits& limits) {
    if (!std::exchange(is_open_, true)) {
      with_sleeps_ = without_sleeps_ = {time};
      until_ = time;
      blocked_ = 0;
    }
    const Ticks gap = events::elapsed(until_, time);
    if (gap > std::min(calls_ * limits.longest_detour, limits.longest_sleep)) {
      without_sleeps_.add_gap(gap, time);
      if (has_detour_ || gap > limits.longest_sleep) with_sleeps_.add_gap(gap, time);
    }
    if (gap > 0) calls_ = 1;
    has_detour_ = false;
    // Samples of short sleeps are too sparse to judge a single gap, and find half of them running.
    const bool has_worked = is_sampled && kTimePerGap * blocked_ < time - with_sleeps_.from;
    return has_worked ? without_sleeps_.from : with_sleeps_.from;
  }
  void leave_poll(Ticks time) { until_ = time; }

  void note_detour() { has_detour_ = true; }
  // With the thread's CPU time so far. It has worked in this gap unless it was off its core for half as long.
  void note_cpu_time(Ticks time, Ticks cpu_time) {
    const auto now = static_cast<int64_t>(time - cpu_time);
    has_detour_ |= 2 * (now - std::exchange(off_core_, now)) < static_cast<int64_t>(time - until_);
  }
  void note_blocked(Ticks time) { blocked_ += time; }
  // For a visit that stands for many calls, polls or not. The gaps between them lie after it.
  void note_calls(uint64_t count, Ticks start, Ticks end, const Limits& limits) {
    calls_ = std::max(calls_, count);
    if (start >= until_ && end - start <= count * limits.longest_detour) until_ += end - start;
  }
  void end() { is_open_ = false; }

 private:
  // Any thread loses its core now and then, so long gaps are let pass up to one part in this many.
  static constexpr Ticks kTimePerGap = 10;

  struct Stretch {
    Ticks from = 0;
    Ticks gaps = 0;

    void add_gap(Ticks gap, Ticks end) {
      gaps += gap;
      if (kTimePerGap * gaps > end - from) *this = {end};
    }
  };

  bool is_open_ = false;
  Stretch with_sleeps_;
  Stretch without_sleeps_;
  Ticks blocked_ = 0;
  // The time less the CPU time, at the last reading.
  int64_t off_core_ = 0;
  // The rest are of the gap since the last poll.
  Ticks until_ = 0;
  bool has_detour_ = false;
  uint64_t calls_ = 1;
};

}  // namespace gpuprof::flows
