#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

namespace gpuprof::runtime {

// The calls that were made during pauses, by correlation id, so that their GPU work is left out too.
class SkippedCalls {
 public:
  void skip(uint32_t correlation) {
    const std::lock_guard lock(mutex_);
    if (!is_skipping_.exchange(true) || spans_.empty()) spans_.push_back({correlation, correlation});
    spans_.back() = {std::min(spans_.back().first, correlation), std::max(spans_.back().last, correlation)};
  }

  void note_recorded_call() {
    if (is_skipping_.load(std::memory_order_relaxed)) is_skipping_ = false;
  }

  bool contains(uint32_t correlation) {
    const std::lock_guard lock(mutex_);
    const auto after = std::ranges::upper_bound(spans_, correlation, {}, &Span::first);
    return after != spans_.begin() && correlation <= std::prev(after)->last;
  }

 private:
  struct Span {
    uint32_t first;
    uint32_t last;
  };

  std::mutex mutex_;
  std::atomic<bool> is_skipping_ = false;
  std::vector<Span> spans_;
};

}  // namespace gpuprof::runtime
