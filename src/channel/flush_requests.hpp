#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "channel/futex.hpp"

namespace gpuprof::channel {

// Has a thread of the runtime save the GPU's records, for the spooler or for a caller that may be in a signal
// handler, and may have interrupted the holder of a lock that saving needs. Zeroed memory is a valid one.
class FlushRequests {
  using Clock = std::chrono::steady_clock;

 public:
  static constexpr auto kLongestWait = std::chrono::seconds(2);

  // These two wait for the answer.
  void ask() noexcept {
    ask_while([] { return true; });
  }
  template <class Condition>
  void ask_while(Condition can_answer) {
    const uint64_t ticket = ++asked_;
    arrivals_.wake();
    const auto deadline = Clock::now() + kLongestWait;
    for (uint32_t seen = answers_.changes(); answered_ < ticket && Clock::now() < deadline && can_answer();
         seen = answers_.changes())
      answers_.wait(seen, std::chrono::milliseconds(10));
  }

  // A fatal signal is about to be sent. The next flush is the last, so no wait for the GPU may return from
  // now on. That lapses if the signal does not come.
  void doom() noexcept { doomed_until_ = Clock::now() + kLongestWait; }
  bool is_doomed() const noexcept {
    const Clock::time_point until = doomed_until_;
    return until != Clock::time_point() && Clock::now() < until;
  }
  void hold_if_doomed() const noexcept {
    while (is_doomed()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  // The rest is for that thread. This sleeps until a request is open, `wakes` holds, or the time is over.
  template <class Condition>
  void sleep(std::chrono::nanoseconds longest, Condition wakes) {
    const uint32_t seen = arrivals_.changes();
    if (!is_open() && !wakes()) arrivals_.wait(seen, longest);
  }
  void sleep(std::chrono::nanoseconds longest) {
    sleep(longest, [] { return false; });
  }
  // For whoever has made `wakes` hold.
  void wake() noexcept { arrivals_.wake(); }

  bool is_open() const { return answered_ < asked_; }

  // `flush` is told whether anybody waits for it.
  template <class Flush>
  void answer_with(Flush flush) {
    const uint64_t ticket = asked_;
    flush(answered_ < ticket);
    answered_ = ticket;
    answers_.wake();
  }

 private:
  std::atomic<uint64_t> asked_ = 0;
  std::atomic<uint64_t> answered_ = 0;
  std::atomic<Clock::time_point> doomed_until_{};
  Futex arrivals_{};
  Futex answers_{};
};

}  // namespace gpuprof::channel
