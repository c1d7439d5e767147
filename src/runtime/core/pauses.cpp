#include "runtime/core/pauses.hpp"

#include "common/signals.hpp"
#include "runtime/core/threads.hpp"
#include "runtime/hooks/hooks.hpp"

namespace gpuprof::runtime {

void Pauses::start() {
  const std::lock_guard lock(mutex_);
  inside_window_ = window_.region.empty() && window_.from_seconds == 0 ? 1 : 0;
  window_has_opened_ = inside_window_ > 0;
  if (!window_has_opened_) {
    spool_.add_at_end(
        channel::ClosingRemark::window,
        spool::Loss{window_.region.empty()
                        ? "the program ended before GPUPROF_WINDOW began"
                        : "GPUPROF_WINDOW never opened: no region, phase or NVTX range is called " +
                              window_.region});
  }
  update(spool_.block().first_ticks);
  start_timer();
}

void Pauses::go_on_in_child() {
  const std::lock_guard lock(mutex_);
  if (is_paused_) spool_.add(spool::Pause{spool_.block().first_ticks, true});
  start_timer();
}

void Pauses::start_timer() {
  const bool opens = !window_has_opened_;
  const bool closes = window_.to_seconds && (opens || inside_window_ > 0);
  if (!window_.region.empty() || (!opens && !closes)) return;
  const StartingOwnThreads own;
  background_thread([this, opens, closes] {
    const auto sleep_until = [&](double seconds) {
      std::this_thread::sleep_until(start_ + std::chrono::duration<double>(seconds));
    };
    if (opens) {
      sleep_until(window_.from_seconds);
      enter_window();
    }
    if (closes) {
      sleep_until(*window_.to_seconds);
      leave_window();
    }
  }).detach();
}

void Pauses::set_paused_by_program(bool paused) {
  const std::lock_guard lock(mutex_);
  paused_by_program_ = paused;
  update(ticks());
}

void Pauses::enter_window() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(window_has_opened_, true)) spool_.add_at_end(channel::ClosingRemark::window, {});
  ++inside_window_;
  update(ticks());
}

void Pauses::leave_window() {
  const std::lock_guard lock(mutex_);
  --inside_window_;
  update(ticks());
}

void Pauses::pause_if_left_behind() noexcept {
  const channel::ProcessBlock& block = spool_.block();
  if (!block.is_left_behind || !block.is_bystander || !hooks_are_on()) return;
  left_behind_at_ = ticks();
  pause_hooks(true);
  // Another thread may have taken part meanwhile.
  if (!block.is_bystander) pause_hooks(is_paused_);
}

void Pauses::resume_after_being_left() {
  const std::lock_guard lock(mutex_);
  const uint64_t since = left_behind_at_.exchange(0);
  if (since == 0 || is_paused_) return;
  spool_.add(spool::Pause{std::max(since, spool_.block().first_ticks), true, true});
  spool_.add(
      spool::Note{"a process recorded nothing from the end of its first run until it took part in this one"});
  spool_.add(spool::Pause{ticks(), false});
  pause_hooks(false);
}

void Pauses::update(uint64_t now) {
  const bool paused = paused_by_program_ || inside_window_ == 0;
  if (paused == is_paused_ || !is_recording()) return;
  is_paused_ = paused;
  pause_hooks(paused);
  spool_.add(spool::Pause{now, paused});
}

}  // namespace gpuprof::runtime
