#include "runtime/core/endings.hpp"

#include <alloca.h>
#include <dlfcn.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "channel/signal_notice.hpp"
#include "channel/stacks/block.hpp"
#include "common/signals.hpp"
#include "common/system_calls.hpp"
#include "runtime/core/family_mark.hpp"
#include "runtime/core/sandbox.hpp"
#include "runtime/core/session.hpp"

// The C library declares it only without NDEBUG.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::noreturn]] void __assert_fail(const char*, const char*, unsigned, const char*) noexcept;

namespace gpuprof::runtime {
namespace {

// This library's own imports are left alone, so each of these calls what the program would have.

[[noreturn]] void exit_abruptly(int status) {
  if (Session* session = session_of_this_process()) session->finish(status, Session::Exit::abrupt);
  _exit(status);
}

// It ends in an _exit of the C library's own, after the program's handlers.
[[noreturn]] void exit_quickly(int status) {
  if (Session* session = session_of_this_process()) session->announce(channel::Ending::exit, status);
  quick_exit(status);
}

// Each of these returns only if it fails, or in another process.
template <auto kFunction, channel::Ending kEnding, class... Arguments>
int announced(Arguments... arguments) {
  Session* const session = session_of_this_process();
  if (session == nullptr) return kFunction(arguments...);
  if (kEnding == channel::Ending::exec) session->tell_sources(&Source::before_exec);
  session->announce(kEnding, 0);
  const int result = kFunction(arguments...);
  session->announce(channel::Ending::none, 0);
  if (kEnding == channel::Ending::exec) session->tell_sources(&Source::after_failed_exec);
  return result;
}

// For a signal that the program sends itself, which may end it.
void save_waited_work() {
  const int saved_errno = errno;
  if (Session* const session = session_of_this_process()) session->tell_sources(&Source::save_waited_work);
  errno = saved_errno;
}

template <auto kFunction, class... Arguments>
auto signalling(Arguments... arguments) {
  save_waited_work();
  return kFunction(arguments...);
}

// Takes the arguments of kill().
void before_signal(pid_t process, int signal) {
  if (signal == 0 || is_sandboxed) return;
  if (process <= 0 || process == getpid()) save_waited_work();
  channel::give_notice_of_signal(process, signal);
  if ((signal == SIGTERM || signal == SIGKILL) && process > 0 && process != getpid()) {
    if (Session* const session = session_of_this_process();
        session != nullptr && session->spool().takes_events())
      session->spool().note_kill(process);
  }
}

template <auto kFunction, class... Arguments>
int kill_process(pid_t process, int signal, Arguments... arguments) {
  before_signal(process, signal);
  return kFunction(process, signal, arguments...);
}

int kill_group(pid_t group, int signal) {
  if (group >= 0) before_signal(-group, signal);
  return killpg(group, signal);
}

// Headers before Linux 5.1 lack it, and glibc before 2.36 the function.
constexpr long kPidfdSendSignal = 424;

int signal_by_pidfd(int pidfd, int signal, siginfo_t* details, unsigned flags) {
  return static_cast<int>(
      system_call(kPidfdSendSignal, pidfd, signal, reinterpret_cast<long>(details), flags, 0, 0));
}

// After vfork the session is still the parent's, and serves as well.
template <auto kFunction, class... Arguments>
auto starting_program(Arguments... arguments) {
  if (is_sandboxed) return kFunction(arguments...);
  const FamilyMark mark(current_session()->spool().spooler());
  return kFunction(arguments...);
}

template <auto kFunction, class... Arguments>
int exec(Arguments... arguments) {
  save_waited_work();
  return starting_program<announced<kFunction, channel::Ending::exec, Arguments...>>(arguments...);
}

template <auto kFunction>
constexpr auto* kSpawn = starting_program<kFunction, pid_t*, const char*, const posix_spawn_file_actions_t*,
                                          const posix_spawnattr_t*, char* const*, char* const*>;

[[noreturn]] void fail_assertion(const char* assertion, const char* file, unsigned line,
                                 const char* function) {
  save_waited_work();
  __assert_fail(assertion, file, line, function);
}

using Words = char* const*;

// `finish` gets the list as an array, and what follows its null.
template <int (*kFinish)(const char* program, Words words, va_list rest)>
int exec_list(const char* program, char* first, ...) {
  va_list rest;
  va_start(rest, first);
  size_t count = 1;
  for (const char* word = first; word != nullptr; word = va_arg(rest, char*)) ++count;
  va_end(rest);
  auto** const words = static_cast<char**>(alloca(count * sizeof(char*)));
  va_start(rest, first);
  for (size_t i = 0; i < count; ++i) words[i] = i == 0 ? first : va_arg(rest, char*);
  const int result = kFinish(program, words, rest);
  va_end(rest);
  return result;
}

int finish_execl(const char* program, Words words, va_list /*rest*/) { return exec<execv>(program, words); }
int finish_execlp(const char* program, Words words, va_list /*rest*/) { return exec<execvp>(program, words); }
int finish_execle(const char* program, Words words, va_list rest) {
  return exec<execve>(program, words, va_arg(rest, char**));
}

int control_process(int option, long first, long second, long third, long fourth) {
  before_prctl(option, first, second);
  return prctl(option, first, second, third, fourth);
}

template <class Function>
void* address_of(Function* function) {
  return reinterpret_cast<void*>(function);
}

}  // namespace

long system_call(long number, long first, long second, long third, long fourth, long fifth, long sixth) {
  // Headers before Linux 5.9 lack it.
  constexpr long kCloseRange = 436;
  if (number == SYS_execve || number == SYS_execveat)
    return exec<syscall>(number, first, second, third, fourth, fifth);
  if (number == SYS_kill) before_signal(static_cast<pid_t>(first), static_cast<int>(second));
  if (const pid_t process =
          number == kPidfdSendSignal && !is_sandboxed ? process_of_pidfd(static_cast<int>(first)) : 0)
    before_signal(process, static_cast<int>(second));
  if (Session* const session = current_session(); number == SYS_close || number == kCloseRange)
    session->tell_sources(&Source::before_close, first, number == SYS_close ? first : second);
  if (number == SYS_prctl) before_prctl(first, second, third);
  if (number == SYS_seccomp) before_seccomp(first, second, third);
  if (number == SYS_rt_sigaction && first == kLibrarySignal && second != 0) {
    if (Session* const session = session_of_this_process()) session->tell_sources(&Source::stop_signals);
  }
  return syscall(number, first, second, third, fourth, fifth, sixth);
}

void* replacement_for_ending(std::string_view name) noexcept {
  if (name == "_exit" || name == "_Exit") return address_of(exit_abruptly);
  if (name == "quick_exit") return address_of(exit_quickly);
  if (name == "daemon") return address_of(announced<daemon, channel::Ending::exit, int, int>);
  if (name == "abort") return address_of(signalling<abort>);
  if (name == "__assert_fail") return address_of(fail_assertion);
  if (name == "raise") return address_of(signalling<raise, int>);
  if (name == "killpg") return address_of(kill_group);
  if (name == "kill") return address_of(kill_process<kill>);
  if (name == "sigqueue") return address_of(kill_process<sigqueue, sigval>);
  if (name == "pidfd_send_signal") return address_of(signal_by_pidfd);
  if (name == "prctl") return address_of(control_process);
  if (name == "syscall") return address_of(system_call);
  if (name == "system") return address_of(starting_program<system, const char*>);
  if (name == "popen") return address_of(starting_program<popen, const char*, const char*>);
  if (name == "posix_spawn") return address_of(kSpawn<posix_spawn>);
  if (name == "posix_spawnp") return address_of(kSpawn<posix_spawnp>);
  if (name == "execv") return address_of(exec<execv, const char*, Words>);
  if (name == "execvp") return address_of(exec<execvp, const char*, Words>);
  if (name == "execve") return address_of(exec<execve, const char*, Words, Words>);
  if (name == "execvpe") return address_of(exec<execvpe, const char*, Words, Words>);
  if (name == "fexecve") return address_of(exec<fexecve, int, Words, Words>);
  if (name == "execl") return address_of(exec_list<finish_execl>);
  if (name == "execlp") return address_of(exec_list<finish_execlp>);
  if (name == "execle") return address_of(exec_list<finish_execle>);
  return nullptr;
}

}  // namespace gpuprof::runtime
