#pragma once

#include <atomic>
#include <chrono>

#include "channel/futex.hpp"

namespace gpuprof::runtime {

// Has a thread of ours save the GPU's records for a caller that may be in a signal handler, and may have
// interrupted the holder of a lock that saving needs.
class FlushRequests {
 public:
  // Waits up to two seconds for the answer.
  void ask() noexcept {
    const uint64_t ticket = ++asked_;
    arrivals_.wake();
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
    for (uint32_t seen = answers_.changes();
         answered_ < ticket && std::chrono::steady_clock::now() < deadline; seen = answers_.changes())
      answers_.wait(seen, std::chrono::milliseconds(100));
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
  channel::Futex arrivals_{};
  channel::Futex answers_{};
};

}  // namespace gpuprof::runtime
