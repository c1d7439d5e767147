#include "runtime/spawn.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>

#include "common/signals.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): clone() itself, which sanitizers take for a fork.
extern "C" int __clone(int (*body)(void*), void* stack, int flags, void* argument, ...);

namespace gpuprof::runtime {
namespace {

constexpr size_t kStackBytes = 64 << 10;

// The processes below share the program's memory until the exec, so they only make system calls.
struct Launch {
  char* const* words;
  char* const* environment;
  int socket;
  const sigset_t* mask = nullptr;
  char* second_stack = nullptr;
  int error = 0;
};

__attribute__((no_sanitize("address", "thread"))) int become_command(void* data) {
  auto& launch = *static_cast<Launch*>(data);
  if (launch.socket < 0 || (syscall(SYS_dup3, launch.socket, STDIN_FILENO, 0) >= 0 &&
                            syscall(SYS_dup3, launch.socket, STDOUT_FILENO, 0) >= 0)) {
    syscall(SYS_execve, launch.words[0], launch.words, launch.environment);
  }
  launch.error = errno;
  return 1;
}

// A handler of the program's must not run here once its mask is back.
__attribute__((no_sanitize("address", "thread"))) int unblock_and_become_command(void* data) {
  // As the kernel has them: the handler comes first, and zeros are the default.
  const uintptr_t by_default[4] = {};
  uintptr_t action[4] = {};
  for (int signal = 1; signal < NSIG; ++signal) {
    if (syscall(SYS_rt_sigaction, signal, nullptr, action, NSIG / 8) == 0 &&
        action[0] != reinterpret_cast<uintptr_t>(SIG_IGN))
      syscall(SYS_rt_sigaction, signal, by_default, nullptr, NSIG / 8);
  }
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, static_cast<Launch*>(data)->mask, nullptr, NSIG / 8);
  return become_command(data);
}

// It ends at once, which leaves the command to init.
__attribute__((no_sanitize("address", "thread"))) int go_between(void* data) {
  auto& launch = *static_cast<Launch*>(data);
  if (__clone(become_command, launch.second_stack, CLONE_VM | CLONE_VFORK | SIGCHLD, data) < 0)
    launch.error = errno;
  return 0;
}

// `start` is given the top of a stack. Returns 0 or an errno value.
template <class Start>
int with_stacks(Launch& launch, Start start) {
  void* const memory =
      mmap(nullptr, 2 * kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return errno;
  launch.second_stack = static_cast<char*>(memory) + kStackBytes;
  start(launch.second_stack + kStackBytes);
  munmap(memory, 2 * kStackBytes);
  return launch.error;
}

}  // namespace

int start_unseen(char* const* words, char* const* environment, int socket) {
  Launch launch{words, environment, socket};
  return with_stacks(launch, [&](char* stack) {
    // With no signal at its end, the program's wait() does not see it either. Emulators insist on one.
    pid_t child = __clone(go_between, stack, CLONE_VM | CLONE_VFORK, &launch);
    if (child < 0 && errno == EINVAL)
      child = __clone(go_between, stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &launch);
    if (child < 0) launch.error = errno;
    if (child > 0) waitpid(child, nullptr, __WALL);
  });
}

int start_child(char* const* words, char* const* environment, pid_t& child) {
  const SignalsBlocked blocked;
  Launch launch{words, environment, -1, &blocked.earlier_mask()};
  return with_stacks(launch, [&](char* stack) {
    child = __clone(unblock_and_become_command, stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &launch);
    if (child < 0) launch.error = errno;
  });
}

int become(char* const* words, char* const* environment) {
  Launch launch{words, environment, -1};
  become_command(&launch);
  return launch.error;
}

}  // namespace gpuprof::runtime
