// The signal by which a thread samples itself, and the stack that it arrives on. The program sees neither.
#pragma once

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <cstdint>

#include "channel/stacks/block.hpp"
#include "common/signals.hpp"
#include "runtime/core/libraries.hpp"

namespace gpuprof::runtime {

inline constexpr uint64_t kSampleSignalBit = uint64_t{1} << (kLibrarySignal - 1);

// Changes the thread's mask while it lives. glibc's own functions leave that signal out.
class SignalMask {
 public:
  SignalMask(int how, uint64_t signals) noexcept {
    syscall(SYS_rt_sigprocmask, how, &signals, &before_, sizeof signals);
  }
  SignalMask(const SignalMask&) = delete;
  SignalMask& operator=(const SignalMask&) = delete;
  ~SignalMask() { syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before_, nullptr, sizeof before_); }

 private:
  uint64_t before_ = 0;
};

// `sample` runs on the stack of use_signal_stack(), with all signals blocked. False if it cannot be had.
bool take_sample_signal(void (*sample)(const siginfo_t&, const ucontext_t&)) noexcept;
// glibc puts its own handler in place as the first thread is started. Call this after whatever may start one.
void keep_sample_signal() noexcept;
// The same, cheaply, for a thread that was started unseen, as inside the C library.
void keep_sample_signal_if_threaded() noexcept;
// From then on the handler is not put back, and has_sample_signal() is false. It waits for the samples that
// other threads are still taking.
void leave_signals_alone() noexcept;
bool has_sample_signal() noexcept;

// Null if there is no memory.
std::byte* make_signal_stack() noexcept;
// A thread may be on a fiber's stack or near the end of its own, with no room for the kernel's frame.
bool use_signal_stack(std::byte* stack) noexcept;
void give_up_signal_stack() noexcept;
// That of this thread, or null.
std::byte* signal_stack() noexcept;

void* replacement_for_signals(const Import& import) noexcept;

}  // namespace gpuprof::runtime
