// The counters that this process holds on each GPU, and giving them back when they are idle.
#pragma once

#include <unistd.h>

#include <chrono>
#include <deque>

#include "counters/launch_gate.hpp"
#include "counters/papi/range_counters.hpp"
#include "counters/papi/sampled_counters.hpp"

namespace gpuprof::counters {

struct Reservation {
  RangeCounters ranges;
  SampledCounters sampled;
  bool holds_primary_context = false;
  std::chrono::steady_clock::time_point last_stop;

  bool is_held() const { return ranges.is_running() || ranges.is_idle() || sampled.has_sampler(); }
  bool is_idle() const { return is_held() && !ranges.is_running() && !sampled.is_running(); }
};

// A process has one, which is never destroyed. The gate's lock guards it.
class Reservations {
 public:
  using Lock = LaunchGate::Lock;

  LaunchGate gate;
  std::deque<Reservation> gpus{static_cast<size_t>(cuda::initialise_and_count_devices())};

  // No work is being issued then, and no other thread is using the counters.
  Lock lock_for_hardware();
  void wait_while_busy(Lock& lock) {
    gate.changed().wait(lock, [this] { return !is_busy_; });
  }
  bool is_taken(uint32_t device) const { return is_busy_ || gpus.at(device).is_held(); }

  void release(Reservation& gpu, Lock& lock);
  // Starts a thread that lives for as long as any counters are held. It also drains the samplers.
  void release_when_idle();

 private:
  // Without the lock, since ending a pass may wait for a kernel that waits for a launch.
  void call_cupti(Lock& lock, auto call);
  void before_exit();

  const pid_t pid_ = getpid();
  bool has_thread_ = false;
  // A thread is inside call_cupti().
  bool is_busy_ = false;
  bool exiting_ = false;
};

}  // namespace gpuprof::counters
