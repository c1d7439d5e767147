#include "run/launcher.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <optional>
#include <system_error>

#include "channel/signal_notice.hpp"
#include "common/file.hpp"
#include "common/install.hpp"
#include "common/signals.hpp"
#include "common/system_calls.hpp"
#include "common/text.hpp"

namespace gpuprof::run {
namespace {

namespace fs = std::filesystem;

int checked(int result, const std::string& what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

void set_variable(const char* name, const std::string& value) {
  checked(setenv(name, value.c_str(), 1), "setenv");
}

void append_to_variable(const char* name, const std::string& item) {
  const char* const value = std::getenv(name);
  set_variable(name, value == nullptr || *value == '\0' ? item : std::string(value) + ":" + item);
}

// Open MPI 4's launcher passes on only what it is told to. This list, unlike the documented one, leaves the
// user free to give -x. Other launchers pass on everything.
void forward_to_other_hosts() {
  std::vector<std::string> names = {"LD_PRELOAD", "ASAN_OPTIONS", "CUDA_INJECTION64_PATH",
                                    "NVTX_INJECTION64_PATH"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("GPUPROF_")) names.emplace_back(text.substr(0, text.find('=')));
  }
  set_variable("OMPI_MCA_mca_base_env_list_internal", joined(names, ";"));
}

// Returns 0 in the child, which is killed when this process ends.
pid_t fork_dependant() {
  const pid_t parent = getpid();
  const pid_t child = checked(fork(), "fork");
  if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(1);
  return child;
}

// A second child, with all signals blocked. A signal that it has got too was sent to the whole group or job,
// and has reached the program by itself.
class Witness {
 public:
  Witness() : Witness(socket_pair()) {}
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  bool has_got(int signal) const {
    char answer = 0;
    return write_all(socket_.descriptor(), object_bytes(signal)) == 0 &&
           read(socket_.descriptor(), &answer, 1) == 1 && answer != 0;
  }

 private:
  explicit Witness(std::pair<File, File> ends) : socket_(std::move(ends.first)), pid_(fork_dependant()) {
    if (pid_ != 0) return;
    // Whoever reads the program's pipes must see them end with it.
    dup2(ends.second.descriptor(), STDIN_FILENO);
    close_from(STDOUT_FILENO);
    // `timeout` signals its child and then the group, and batch systems one process after another.
    const timespec timeout{0, 30'000'000};
    for (int signal = 0; read(STDIN_FILENO, &signal, sizeof signal) == sizeof signal;) {
      const sigset_t one = set_of_signal(signal);
      const bool has_got = sigtimedwait(&one, nullptr, &timeout) == signal;
      write_all(STDIN_FILENO, object_bytes(has_got));
    }
    _exit(0);
  }

  const File socket_;
  const pid_t pid_;
};

pid_t start(const std::vector<std::string>& command, const sigset_t& mask, void (*on_child_ended)(int)) {
  const std::vector<char*> words = pointers_to(command);
  std::optional<std::pair<File, File>> ends = socket_pair();
  const pid_t child = fork_dependant();
  if (child == 0) {
    std::signal(SIGCHLD, on_child_ended);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    execvp(words[0], words.data());
    const int error = errno;
    write_all(ends->second.descriptor(), object_bytes(error));
    _exit(1);
  }
  const File ours = std::move(ends->first);
  ends.reset();
  int error = 0;
  if (read(ours.descriptor(), &error, sizeof error) != sizeof error) return child;
  waitpid(child, nullptr, 0);
  throw std::system_error(error, std::generic_category(), "cannot run " + command[0]);
}

// Those of job control stop and wake this process as they do the program.
sigset_t signals_to_pass_on() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&signals, signal);
  return signals;
}

// One that was killed stays for a moment, so that its spooler can see how it has ended.
bool has_ended(Ended& child) {
  constexpr useconds_t kMoment = 50'000;
  siginfo_t info{};
  if (waitid(P_PID, child.pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0) return false;
  if (info.si_code != CLD_EXITED) usleep(kMoment);
  return waitpid(child.pid, &child.wait_status, 0) != 0;
}

// The program has them, and may close them to tell a reader or a writer that it is done.
void let_go_of_descriptors() {
  std::vector<int> inherited;
  for_each_number_in("/proc/self/fd", [&](int descriptor, int /*folder*/) {
    if (descriptor != STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0) inherited.push_back(descriptor);
  });
  const File null("/dev/null", O_RDWR);
  for (const int descriptor : inherited) checked(dup2(null.descriptor(), descriptor), "dup2");
}

}  // namespace

// The preloaded library loads the runtime, and the driver and NVTX tell that when they start.
void arrange_injection(const fs::path& run_folder) {
  const fs::path libraries = library_folder_from_program();
  for (const char* name : {"CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"})
    set_variable(name, libraries / "libgpuprof.so.0");
  if (!run_folder.empty()) set_variable("GPUPROF_RUN_FOLDER", run_folder);
  append_to_variable("LD_PRELOAD", libraries / "libgpuprof-preload.so.0");
  // AddressSanitizer would end a program in which it is not the first library.
  append_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
  if (!run_folder.empty()) forward_to_other_hosts();
}

void become(const std::vector<std::string>& command) {
  execvp(command[0].c_str(), pointers_to(command).data());
  throw std::system_error(errno, std::generic_category(), "cannot run " + command[0]);
}

Ended stand_in_for(const std::vector<std::string>& command) {
  const sigset_t watched = signals_to_pass_on();
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &watched, &before);
  const auto on_child_ended = std::signal(SIGCHLD, SIG_DFL);
  const Witness witness;
  Ended ended{start(command, before, on_child_ended), 0};
  let_go_of_descriptors();
  for (siginfo_t info{}; !has_ended(ended);) {
    const int signal = sigwaitinfo(&watched, &info);
    if (signal <= 0 || signal == SIGCHLD) continue;
    pid_t target = ended.pid;
    if (witness.has_got(signal)) {
      // The group's may have come after the one for this process.
      discard_pending(signal);
      // Unwatched it would have led this group, and could not have left it.
      if (getpgrp() != getpid() || getpgid(ended.pid) != ended.pid) continue;
      target = -ended.pid;
    }
    channel::give_notice_of_signal(target, signal);
    info.si_code == SI_QUEUE&& target > 0 ? sigqueue(target, signal, info.si_value) : kill(target, signal);
  }
  // One that ended the program may be pending for us too, and the merge is still to do.
  for (const timespec no_wait{}; sigtimedwait(&watched, nullptr, &no_wait) > 0;) {
  }
  // Unwatched, nothing would be there for the others to end.
  sigset_t ending;
  sigemptyset(&ending);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    if (sigismember(&before, signal) == 0) sigaddset(&ending, signal);
  }
  pthread_sigmask(SIG_UNBLOCK, &ending, nullptr);
  return ended;
}

int end_like(int wait_status) {
  if (WIFEXITED(wait_status)) return WEXITSTATUS(wait_status);
  // A core file of ours would replace the program's.
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  const int signal = WTERMSIG(wait_status);
  std::signal(signal, SIG_DFL);
  const sigset_t one = set_of_signal(signal);
  pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
  raise(signal);
  return 128 + signal;
}

}  // namespace gpuprof::run
