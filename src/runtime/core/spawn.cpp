#include "runtime/core/spawn.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "common/system_calls.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier): clone() itself, which sanitizers take for a fork.
extern "C" int __clone(int (*body)(void*), void* stack, int flags, void* argument, ...);

namespace gpuprof::runtime {
namespace {

constexpr size_t kStackBytes = 64 << 10;

// The processes below share the program's memory, or have a copy with its locks, so they only make system
// calls.
struct Spawn {
  char* const* words;
  char* const* environment;
  int socket;
  bool has_standard_error;
  char* second_stack = nullptr;
  int error = 0;
};

__attribute__((no_sanitize("address", "thread"))) int become_command(void* data) {
  auto& spawn = *static_cast<Spawn*>(data);
  if (!spawn.has_standard_error) {
    syscall(SYS_close, STDERR_FILENO);
    syscall(SYS_dup3, syscall(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY), STDERR_FILENO, 0);
  }
  if (syscall(SYS_dup3, spawn.socket, STDIN_FILENO, 0) >= 0 &&
      syscall(SYS_dup3, spawn.socket, STDOUT_FILENO, 0) >= 0)
    syscall(SYS_execve, spawn.words[0], spawn.words, spawn.environment);
  spawn.error = errno;
  return 1;
}

// It ends at once, which leaves the command to init.
__attribute__((no_sanitize("address", "thread"))) int go_between(void* data) {
  auto& spawn = *static_cast<Spawn*>(data);
  if (__clone(become_command, spawn.second_stack, CLONE_VM | CLONE_VFORK | SIGCHLD, data) < 0)
    spawn.error = errno;
  return 0;
}

// The program would inherit an orphan, so this one stays the command's parent.
__attribute__((no_sanitize("address", "thread"))) int stay_between(void* data) {
  go_between(data);
  syscall(SYS_setsid);
  close_from(0);
  syscall(SYS_wait4, -1, nullptr, 0, nullptr);
  return 0;
}

bool adopts_orphans() {
  int is_subreaper = 0;
  return getpid() == 1 || (prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper) == 0 && is_subreaper != 0);
}

}  // namespace

// wait() sees no child that sends no signal at its end. Exec would undo that, hence the process in between.
int start_unseen(char* const* words, char* const* environment, int socket, bool has_standard_error) {
  void* const memory =
      mmap(nullptr, 2 * kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) return errno;
  Spawn spawn{words, environment, socket, has_standard_error, static_cast<char*>(memory) + kStackBytes};
  char* const stack = spawn.second_stack + kStackBytes;
  const bool stays = adopts_orphans();
  pid_t child = __clone(stays ? stay_between : go_between, stack, stays ? 0 : CLONE_VM | CLONE_VFORK, &spawn);
  // Emulators insist on a signal.
  if (child < 0 && errno == EINVAL)
    child = __clone(go_between, stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &spawn);
  if (child < 0) spawn.error = errno;
  if (child > 0 && !stays) waitpid(child, nullptr, __WALL);
  munmap(memory, 2 * kStackBytes);
  return spawn.error;
}

}  // namespace gpuprof::runtime
