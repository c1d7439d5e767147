// Keeps gpuprof's own work out of the way of the program's signals.
#pragma once

#include <pthread.h>

#include <csignal>
#include <ctime>
#include <thread>
#include <utility>

#include "common/floating_point.hpp"

namespace gpuprof {

// glibc keeps this signal for setuid, so a program can neither block it, wait for it nor handle it.
// Samples come by it.
inline constexpr int kLibrarySignal = 33;

// Holds off signals and thread cancellation, either of which could leave one of our locks held.
class SignalsBlocked {
 public:
  SignalsBlocked() noexcept {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask_);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() {
    pthread_setcancelstate(cancel_state_, nullptr);
    pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
  }

 private:
  sigset_t mask_{};
  int cancel_state_ = 0;
};

inline sigset_t set_of_signal(int signal) noexcept {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  return one;
}

// Takes back a blocked signal that we caused.
inline void discard_pending(int signal) noexcept {
  const sigset_t one = set_of_signal(signal);
  const timespec no_wait{};
  sigtimedwait(&one, nullptr, &no_wait);
}

// A thread that is never handed one of the program's signals, and does not inherit its traps.
template <class Body>
std::thread background_thread(Body body) {
  const SignalsBlocked blocked;
  const FloatingPointHeld held;
  return std::thread(std::move(body));
}

}  // namespace gpuprof
