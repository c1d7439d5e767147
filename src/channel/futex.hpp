#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>

namespace gpuprof::channel {

// Counts changes, so that threads of any process can sleep until the next. Safe in a signal handler, and
// unharmed by the death of a process that uses it. Zeroed memory is a valid one.
class Futex {
 public:
  // Read it before testing what is waited for.
  uint32_t changes() const noexcept { return changes_; }

  // False if the time ran out.
  bool wait(uint32_t seen, std::chrono::nanoseconds longest) noexcept {
    const timespec timeout{longest.count() / 1'000'000'000, longest.count() % 1'000'000'000};
    ++sleepers_;
    const bool is_late = syscall(SYS_futex, &changes_, FUTEX_WAIT, seen, &timeout) != 0 && errno != EAGAIN;
    --sleepers_;
    return !is_late;
  }

  void wake(int threads = INT_MAX) noexcept {
    ++changes_;
    if (sleepers_ != 0) syscall(SYS_futex, &changes_, FUTEX_WAKE, threads);
  }

 private:
  std::atomic<uint32_t> changes_;
  std::atomic<uint32_t> sleepers_;
};

}  // namespace gpuprof::channel
