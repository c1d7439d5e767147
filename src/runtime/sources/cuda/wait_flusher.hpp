#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>

#include "channel/sender.hpp"
#include "cuda/activity.hpp"

namespace gpuprof::runtime {

// Takes the work that the program has waited for out of CUPTI, where it would die with the process.
//
// A flush takes about 30 us, three times a launch and its wait. A worker, whose parent may end it the moment
// it has answered, pays that at every wait. Another process pays while flushes take a small share of its
// time, and leaves the rest to a thread, which comes when the waits pause for 1 ms, and every 20 ms.
class WaitFlusher {
 public:
  // Returns whether CUPTI still holds records. It must not throw.
  using Flusher = std::function<bool(cuda::Flush what, bool expects_work)>;

  WaitFlusher(channel::Sender& spool, Flusher flush) : spool_(spool), flush_(std::move(flush)) {}

  // Starts the thread. Throws if it cannot.
  void start();

  void note_work(uint32_t count) {
    if ((backlog_.load(std::memory_order_relaxed) & ~kFlushing) <= kMaxQuickBacklog) backlog_ += count;
  }
  // As a call that has waited is left.
  void after_wait();
  void flush(cuda::Flush what);
  // These two are async-signal-safe. The first takes the work that has ended, the second all that CUPTI
  // holds.
  void flush_by_thread() noexcept;
  void flush_before_death() noexcept;

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr uint32_t kFlushing = 1U << 31U;
  // Reading more records than this would hold the program up.
  static constexpr uint32_t kMaxQuickBacklog = 1000;

  channel::FlushRequests& requests() const { return spool_.block().gpu_flushes; }
  void serve();

  channel::Sender& spool_;
  const Flusher flush_;
  std::atomic<bool> is_worker_ = false;
  std::atomic<bool> has_thread_ = false;
  std::atomic<bool> is_requested_ = false;
  std::atomic<bool> is_dying_ = false;
  std::atomic<bool> has_waited_again_ = false;

  // The work issued since the last flush began, counted until it is past kMaxQuickBacklog, and kFlushing.
  std::atomic<uint32_t> backlog_ = 0;
  std::mutex flush_mutex_;
  // From then on the flushes so far are within their share.
  std::atomic<Clock::time_point> within_budget_from_;
};

}  // namespace gpuprof::runtime
