#include "cli/launcher.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <system_error>
#include <thread>
#include <vector>

#include "cli/launcher_mpi.hpp"
#include "common/install.hpp"
#include "common/message.hpp"
#include "common/text.hpp"
#include "spool/run_folder.hpp"
#include "spool/writer.hpp"

namespace gpuprof::cli {
namespace {

namespace fs = std::filesystem;

void check(int error, const std::string& what) {
  if (error != 0) throw std::system_error(error, std::generic_category(), what);
}

// The driver and NVTX load the runtime themselves, so processes that use neither are left untouched.
void arrange_injection(const fs::path& run_folder) {
  const fs::path runtime = library_folder_from_program() / "libgpuprof.so.0";
  for (const auto& [name, value] : {std::pair("CUDA_INJECTION64_PATH", runtime),
                                    {"NVTX_INJECTION64_PATH", runtime},
                                    {"GPUPROF_RUN_FOLDER", run_folder}}) {
    if (!value.empty()) check(setenv(name, value.c_str(), 1) == 0 ? 0 : errno, "setenv");
  }
  if (find_launch()) preload_mpi_wrappers();
}

pid_t spawn(const std::vector<std::string>& words, const sigset_t& mask) {
  const std::vector<char*> pointers = pointers_to(words);
  posix_spawnattr_t attributes;
  check(posix_spawnattr_init(&attributes), "posix_spawnattr_init");
  check(posix_spawnattr_setsigmask(&attributes, &mask), "posix_spawnattr_setsigmask");
  check(posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK), "posix_spawnattr_setflags");
  pid_t child = 0;
  const int error = posix_spawnp(&child, pointers[0], nullptr, &attributes, pointers.data(), environ);
  posix_spawnattr_destroy(&attributes);
  check(error, "cannot run " + words[0]);
  return child;
}

// A signal that a process sends us is meant for the program. The terminal's reach it by themselves.
int run_and_forward_signals(std::span<const std::string> command, pid_t& child) {
  sigset_t watched;
  sigset_t before;
  sigemptyset(&watched);
  for (const int signal : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2})
    sigaddset(&watched, signal);
  std::signal(SIGCHLD, SIG_DFL);
  check(pthread_sigmask(SIG_BLOCK, &watched, &before), "pthread_sigmask");
  child = spawn({command.begin(), command.end()}, before);
  int status = 0;
  for (siginfo_t info{}; waitpid(child, &status, WNOHANG) == 0;) {
    if (sigwaitinfo(&watched, &info) > 0 && info.si_signo != SIGCHLD && info.si_code != SI_KERNEL)
      kill(child, info.si_signo);
  }
  // One that ended the program may be pending for us too, and the merge is still to do.
  for (const timespec no_wait{}; sigtimedwait(&watched, nullptr, &no_wait) > 0;) {
  }
  check(pthread_sigmask(SIG_SETMASK, &before, nullptr), "pthread_sigmask");
  return status;
}

void wait_for_recorded_processes(const fs::path& run_folder) {
  for (const fs::path& path : spool::spools_of(run_folder)) {
    // A link to another host's disk.
    if (!fs::exists(path)) continue;
    const File spool(path, O_RDWR);
    for (int tries = 0; !spool.try_lock(); ++tries) {
      if (tries == 20)
        tell_user("waiting for process " + path.stem().string() + ", which the command left running");
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
}

uint64_t nanoseconds_on(auto clock) {
  return std::chrono::nanoseconds(decltype(clock)::now().time_since_epoch()).count();
}

}  // namespace

int run_recorded(std::span<const std::string> command, const fs::path& run_folder) {
  pid_t child = 0;
  if (run_folder.empty()) return run_and_forward_signals(command, child);
  arrange_injection(run_folder);
  const uint64_t realtime = nanoseconds_on(std::chrono::system_clock());
  const uint64_t start = nanoseconds_on(std::chrono::steady_clock());
  const int status = run_and_forward_signals(command, child);
  const uint64_t end = nanoseconds_on(std::chrono::steady_clock());
  if (!fs::exists(run_folder / spool::kFolderName)) return status;
  wait_for_recorded_processes(run_folder);
  if (!spool::spools_of(run_folder).empty()) return status;

  // So that there is always a trace, and it says why it is empty.
  spool::Writer spool(spool::new_spool_path(run_folder, child), UINT64_MAX);
  spool::Process process =
      spool::describe_process(child, command.front(), {command.begin() + 1, command.end()});
  process.realtime_ns = realtime;
  spool.add(process);
  for (const uint64_t time : {start, end}) spool.add(spool::ClockSample{time, time});
  spool.add(
      spool::Note{"no GPU in this trace: no process of the command initialised CUDA (see gpuprof doctor)"});
  if (WIFEXITED(status)) spool.add(spool::Exit{end, static_cast<uint32_t>(WEXITSTATUS(status))});
  spool.flush();
  return status;
}

void become_recorded(std::span<const std::string> command) {
  arrange_injection("");
  std::vector<std::string> words(command.begin(), command.end());
  execvp(words[0].c_str(), pointers_to(words).data());
  throw std::system_error(errno, std::generic_category(), "cannot run " + words[0]);
}

int end_like(int wait_status) {
  if (WIFEXITED(wait_status)) return WEXITSTATUS(wait_status);
  // A core file of ours would replace the program's.
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(WTERMSIG(wait_status), SIG_DFL);
  raise(WTERMSIG(wait_status));
  return 128 + WTERMSIG(wait_status);
}

}  // namespace gpuprof::cli
