#include "runtime/core/parking.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <ctime>

#include "channel/stacks/block.hpp"
#include "common/signals.hpp"
#include "common/system_calls.hpp"
#include "runtime/core/kernel_action.hpp"

namespace gpuprof::runtime {
namespace {

// No std::atomic, whose functions would call ThreadSanitizer on its own thread.
bool is_waiting = false;

__attribute__((no_sanitize("address", "thread"))) void park(int /*signal*/, siginfo_t* info,
                                                            void* /*context*/) {
  // A sample comes by the same signal.
  if (info->si_code != SI_TKILL) return;
  const int saved_errno = errno;
  const timespec pause{0, 500'000'000};
  for (bool was_waiting = true; was_waiting;) {
    was_waiting = __atomic_load_n(&is_waiting, __ATOMIC_SEQ_CST);
    syscall(SYS_nanosleep, &pause, nullptr);
  }
  errno = saved_errno;
}

// glibc installs its handler with its first thread, and that has the code to return from ours.
bool take_over_signal() {
  KernelAction action{};
  if (!action.read(kLibrarySignal) || (action.flags & SA_SIGINFO) == 0) return false;
  action.handler = park;
  action.flags |= SA_ONSTACK;
  action.mask = UINT64_MAX;
  return action.install(kLibrarySignal);
}

void signal_other_threads() {
  for_each_number_in("/proc/self/task", [](pid_t thread, int /*folder*/) {
    if (thread != kernel_thread_id()) syscall(SYS_tgkill, getpid(), thread, kLibrarySignal);
  });
}

}  // namespace

OtherThreadsParked::OtherThreadsParked() noexcept {
  __atomic_store_n(&is_waiting, true, __ATOMIC_SEQ_CST);
  if (take_over_signal()) signal_other_threads();
}

OtherThreadsParked::~OtherThreadsParked() { __atomic_store_n(&is_waiting, false, __ATOMIC_SEQ_CST); }

}  // namespace gpuprof::runtime
