#pragma once

#include <pthread.h>

#include <atomic>
#include <mutex>

#include "channel/clock.hpp"
#include "runtime/output/thread_buffer.hpp"
#include "runtime/sources/cpu/cpu_counters.hpp"

namespace gpuprof::runtime {

// Gives each thread a buffer. It must never be destroyed. What is noexcept is for the hooks, which may run
// inside the program's own malloc or in a signal handler, and allocates nothing.
class Recorder {
 public:
  // The clock must have been chosen.
  Recorder(channel::Sender& spool, CpuCounters& cpu_counters, std::optional<ThrottleRule> throttle);

  // Before it is registered. See spool::Thread.
  static void set_sequence_of_this_thread(uint64_t sequence) noexcept;
  // Null if the thread is not to be recorded.
  ThreadBuffer* register_this_thread() noexcept;
  // It need have no buffer.
  spool::Thread describe_this_thread() noexcept;
  // As Sender::allocate(), for any thread.
  std::byte* allocate(size_t bytes) noexcept;
  void make_room(ThreadBuffer& buffer) noexcept;
  // For a hook in a signal handler that has interrupted another.
  void defer(ThreadBuffer& buffer, const spool::Record& record) noexcept;
  // For a thread that has used up its quick skips. It removes their hooks, or lets them be recorded again.
  void tend_throttled_functions(ThreadBuffer& buffer) noexcept;

  // For the child of a fork: the buffers were its parent's.
  void forget_threads() noexcept;

  CpuCounters& cpu_counters() { return cpu_counters_; }

 private:
  ThreadBuffer* take_buffer(const spool::Thread& thread) noexcept;
  ThreadBuffer* find_free_buffer() noexcept;
  void enlarge(ThreadBuffer& buffer) noexcept;
  void retire_this_thread(ThreadBuffer& buffer) noexcept;

  channel::Sender& spool_;
  CpuCounters& cpu_counters_;
  const std::optional<ThrottleRule> throttle_;
  const spool::ClockSample start_ = channel::sample_clock();
  const size_t max_large_buffers_;
  pthread_key_t thread_exit_key_{};
  // Then the main thread may run on the stack of any of its parent's.

  // Held with signals blocked.
  std::mutex mutex_;
  std::atomic<ThreadBuffer*> newest_ = nullptr;
  std::atomic<uint32_t> next_index_ = 1;
  std::atomic<size_t> large_buffers_ = 0;
};

}  // namespace gpuprof::runtime
