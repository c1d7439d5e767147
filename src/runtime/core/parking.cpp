#include "runtime/core/parking.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <ctime>

#include "channel/stacks/block.hpp"
#include "runtime/core/kernel_action.hpp"

namespace gpuprof::runtime {
namespace {

using channel::kLibrarySignal;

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
  const int tasks = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (tasks < 0) return;
  alignas(dirent64) std::array<char, 1024> entries;
  for (ssize_t bytes = 0; (bytes = getdents64(tasks, entries.data(), entries.size())) > 0;) {
    for (ssize_t offset = 0; offset < bytes;) {
      const auto* const entry = reinterpret_cast<const dirent64*>(&entries[offset]);
      offset += entry->d_reclen;
      pid_t thread = 0;
      std::from_chars(entry->d_name, entry->d_name + std::strlen(entry->d_name), thread);
      if (thread != 0 && thread != gettid()) tgkill(getpid(), thread, kLibrarySignal);
    }
  }
  close(tasks);
}

}  // namespace

OtherThreadsParked::OtherThreadsParked() noexcept {
  __atomic_store_n(&is_waiting, true, __ATOMIC_SEQ_CST);
  if (take_over_signal()) signal_other_threads();
}

OtherThreadsParked::~OtherThreadsParked() { __atomic_store_n(&is_waiting, false, __ATOMIC_SEQ_CST); }

}  // namespace gpuprof::runtime
