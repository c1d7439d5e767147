#include "gpucc/process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "common/file.hpp"
#include "common/message.hpp"
#include "common/text.hpp"

namespace gpuprof::gpucc {
namespace {

namespace fs = std::filesystem;

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;
constexpr int kKilledBySignal = 128;

bool is_executable_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) && access(path.c_str(), X_OK) == 0;
}

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "waitpid");
  }
  return status;
}

pid_t start_child() {
  // A parent that ignores SIGCHLD hands that on, and then no child could be waited for.
  if (std::signal(SIGCHLD, SIG_DFL) == SIG_ERR) checked(-1, "signal");
  return checked(fork(), "fork");
}

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string find_program(const std::string& program) {
  if (contains(program, "/")) return is_executable_file(program) ? program : "";
  const char* path = std::getenv("PATH");
  for (const std::string_view folder : split(path != nullptr ? path : "/bin:/usr/bin", ':')) {
    const fs::path candidate = fs::path(folder.empty() ? "." : folder) / program;
    if (is_executable_file(candidate)) return candidate;
  }
  return "";
}

std::string real_path_of(const std::string& program) {
  std::error_code error;
  const fs::path real = fs::canonical(find_program(program), error);
  return error ? program : real.string();
}

std::string output_of(const Words& command, int* status) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
  const pid_t child = start_child();
  if (child == 0) {
    // Standard input may hold the source.
    if (setenv("LC_ALL", "C", 1) != 0 || dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0 ||
        dup2(ends[1], STDOUT_FILENO) < 0 || dup2(ends[1], STDERR_FILENO) < 0) {
      _exit(kCannotRun);
    }
    become(command);
  }
  close(ends[1]);
  std::string text = read_to_end(ends[0]);
  close(ends[0]);
  const int ending = wait_for(child);
  if (status != nullptr) *status = ending;
  return text;
}

void pack_last_words(Words& command, size_t count) {
  if (count < 2) return;
  const auto first = command.end() - static_cast<ptrdiff_t>(count);
  const std::string text = response_file_of({first, command.end()});
  const int descriptor = memfd_create("gpucc", 0);
  const std::string path = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(descriptor);
  if (descriptor < 0 || write_all(descriptor, std::as_bytes(std::span(text))) != 0 ||
      contents_or_empty(path) != text)
    return;
  command.erase(first, command.end());
  command.push_back("@" + path);
}

void become(const Words& command) {
  const std::vector<char*> words = pointers_to(command);
  execvp(words[0], words.data());
  const int error = errno;
  tell_user("cannot run " + command.front() + ": " + std::strerror(error), "gpucc");
  _exit(error == ENOENT ? kNotFound : kCannotRun);
}

void run_or_end_alike(const Words& command) {
  const pid_t child = start_child();
  if (child == 0) {
    // A build tool that stops gpucc means to stop the compiler.
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0) _exit(kCannotRun);
    become(command);
  }
  const int status = wait_for(child);
  if (status == 0) return;
  if (WIFEXITED(status)) _exit(WEXITSTATUS(status));
  std::raise(WTERMSIG(status));
  _exit(kKilledBySignal + WTERMSIG(status));
}

}  // namespace gpuprof::gpucc
