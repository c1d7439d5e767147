#pragma once

#include <chrono>
#include <mutex>

#include "channel/sender.hpp"
#include "common/settings.hpp"

namespace gpuprof::runtime {

// Turns the hooks off while the program has paused the recording or is outside GPUPROF_WINDOW.
// It must never be destroyed.
class Pauses {
 public:
  Pauses(channel::Sender& spool, Window window) : spool_(spool), window_(std::move(window)) {}

  void start();
  void go_on_in_child();
  // Held around a fork.
  std::mutex& mutex() { return mutex_; }

  bool is_paused() const { return is_paused_; }
  void set_paused_by_program(bool paused);

  bool opens_window(std::string_view region) const {
    return !window_.region.empty() && region == window_.region;
  }
  // The window is open while any thread is inside it.
  void enter_window();
  void leave_window();

  // A bystander that has outlived its run records nothing, unless it takes part after all.
  void pause_if_left_behind() noexcept;
  void resume_after_being_left();

 private:
  void start_timer();
  void update(uint64_t now);

  channel::Sender& spool_;
  const Window window_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::mutex mutex_;
  bool paused_by_program_ = false;
  int inside_window_ = 0;
  bool window_has_opened_ = false;
  std::atomic<bool> is_paused_ = false;
  std::atomic<uint64_t> left_behind_at_ = 0;
};

}  // namespace gpuprof::runtime
