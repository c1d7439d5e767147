#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "cuda/callbacks.hpp"

namespace gpuprof::counters {

// Keeps the program's work out of the moments in which the counters are stopped. A thread that holds the
// gate's lock holds back new work; with hold_still() it also waits out the work that is being issued.
class LaunchGate {
 public:
  using Lock = std::unique_lock<std::mutex>;

  Lock lock() { return Lock(mutex_); }
  // For the program's own calls. A loop of reads would otherwise keep them out for ever.
  Lock lock_with_priority();
  Lock lock_after_priority();
  // For any change of what the lock guards.
  std::condition_variable& changed() { return changed_; }

  // Stopping the counters would break a stream capture, so this waits for those of other threads. It throws
  // cuda::Error with Fault::busy if this thread has one open, or if they take too long.
  void hold_still(Lock& lock);
  // With the lock held: waits out the work that is being issued.
  void wait_for_calls();
  bool has_calls() const { return issuing_ > 0; }
  bool is_capturing() const { return !capturing_.empty(); }
  bool this_thread_is_capturing() const { return capturing_.contains(std::this_thread::get_id()); }

  // For CUDA's callbacks. Only an outermost call is entered, with the lock held.
  bool is_inside_call() const;
  // One that `holds` is waited out as if it issued work.
  void enter(const cuda::ApiFunction& function, bool holds);
  void leave(const cuda::ApiCall& call);
  // For when the callbacks are turned off, and calls under way will never be left.
  void forget_calls();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::multiset<std::thread::id> capturing_;
  std::atomic<uint64_t> generation_ = 1;
  std::atomic<int> issuing_ = 0;
  std::atomic<int> waiting_ = 0;
};

}  // namespace gpuprof::counters
