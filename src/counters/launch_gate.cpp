#include "counters/launch_gate.hpp"

#include <utility>

#include "cuda/error.hpp"

namespace gpuprof::counters {
namespace {

using cuda::Effect;

constexpr auto kCaptureTimeout = std::chrono::seconds(10);
constexpr auto kCourtesy = std::chrono::milliseconds(5);

struct Inside {
  const cuda::ApiFunction* function = nullptr;
  uint64_t generation = 0;
  bool holds = false;
};
thread_local Inside inside;

}  // namespace

LaunchGate::Lock LaunchGate::lock_with_priority() {
  ++waiting_;
  Lock held = lock();
  --waiting_;
  return held;
}

LaunchGate::Lock LaunchGate::lock_after_priority() {
  const auto deadline = std::chrono::steady_clock::now() + kCourtesy;
  while (waiting_ > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
  return lock();
}

void LaunchGate::hold_still(Lock& lock) {
  if (this_thread_is_capturing() ||
      !changed_.wait_for(lock, kCaptureTimeout, [&] { return !is_capturing(); })) {
    throw cuda::Error(cuda::Fault::busy,
                      "the counters cannot be started, read or stopped while a stream is being captured");
  }
  wait_for_calls();
}

void LaunchGate::wait_for_calls() {
  for (int count = 0; (count = issuing_) > 0;) issuing_.wait(count);
}

bool LaunchGate::is_inside_call() const { return inside.generation == generation_; }

void LaunchGate::enter(const cuda::ApiFunction& function, bool holds) {
  inside = {&function, generation_, holds};
  if (holds) ++issuing_;
  if (function.effect == Effect::begins_capture) capturing_.insert(std::this_thread::get_id());
}

void LaunchGate::leave(const cuda::ApiCall& call) {
  if (!is_inside_call() || inside.function != &call.function) return;
  if (std::exchange(inside, {}).holds && --issuing_ == 0) issuing_.notify_all();
  const Effect effect = call.function.effect;
  if (effect != Effect::ends_capture && (effect != Effect::begins_capture || call.succeeded)) return;
  // A capture that was spoilt ends with an error, and a relaxed one may be ended by any thread.
  const Lock held = lock_with_priority();
  auto capture = capturing_.find(std::this_thread::get_id());
  if (capture == capturing_.end() && call.succeeded) capture = capturing_.begin();
  if (capture != capturing_.end()) capturing_.erase(capture);
  changed_.notify_all();
}

void LaunchGate::forget_calls() {
  ++generation_;
  issuing_ = 0;
  capturing_.clear();
}

}  // namespace gpuprof::counters
