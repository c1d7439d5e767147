#include "counters/reservations.hpp"

#include <algorithm>
#include <cstdlib>

#include "common/signals.hpp"

namespace gpuprof::counters {
namespace {

// Taking the counters again costs tenths of a second, and other processes must have them within one.
constexpr auto kIdleTime = std::chrono::milliseconds(750);
constexpr auto kRound = std::chrono::milliseconds(20);

}  // namespace

Reservations::Lock Reservations::lock_for_hardware() {
  Lock lock = gate.lock_after_priority();
  do {
    wait_while_busy(lock);
    gate.hold_still(lock);
  } while (is_busy_);
  return lock;
}

void Reservations::call_cupti(Lock& lock, auto call) {
  is_busy_ = true;
  lock.unlock();
  call();
  lock.lock();
  is_busy_ = false;
  gate.changed().notify_all();
}

void Reservations::release(Reservation& gpu, Lock& lock) {
  std::unique_ptr<cuda::RangeProfiler> profiler = gpu.ranges.take_profiler();
  call_cupti(lock, [&] {
    profiler.reset();
    gpu.sampled.release_if_idle();
  });
}

void Reservations::release_when_idle() {
  const auto any_held = [this] { return std::ranges::any_of(gpus, &Reservation::is_held); };
  if (has_thread_ || exiting_ || !any_held()) return;
  // Exit handlers run in reverse, so one that is registered now runs before those of CUDA and CUPTI.
  static Reservations* const only = this;
  static const int kExitHandler = std::atexit([] { only->before_exit(); });
  if (kExitHandler != 0) throw std::runtime_error("atexit failed");

  background_thread([this, any_held] {
    Lock lock = gate.lock();
    while (!gate.changed().wait_for(lock, kRound, [this] { return exiting_; }) && any_held()) {
      for (Reservation& gpu : gpus) {
        if (is_busy_ || exiting_) break;
        if (gpu.is_idle() && !gate.is_capturing() &&
            std::chrono::steady_clock::now() - gpu.last_stop >= kIdleTime) {
          release(gpu, lock);
        } else if (gpu.sampled.has_sampler()) {
          call_cupti(lock, [&] { gpu.sampled.drain(); });
        }
      }
    }
    has_thread_ = false;
  }).detach();
  has_thread_ = true;
}

// No thread of ours may be inside CUPTI while CUPTI is taken down.
void Reservations::before_exit() {
  if (getpid() != pid_) return;
  Lock lock = gate.lock();
  exiting_ = true;
  gate.changed().notify_all();
  wait_while_busy(lock);
}

}  // namespace gpuprof::counters
