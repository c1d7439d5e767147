#include "runtime/merge_process.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <system_error>
#include <vector>

#include "common/text.hpp"
#include "runtime/spawn.hpp"

namespace gpuprof::runtime {
namespace {

std::vector<std::string> merge_command(const std::string& gpuprof, const std::string& folder, int status) {
  return {gpuprof, "merge", folder, "--at-exit", std::to_string(status & 0xff)};
}

}  // namespace

// What is preloaded is meant for the program, and the settings have had their complaints.
std::vector<char*> environment_for_gpuprof() {
  std::vector<char*> kept;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!starts_with_any(*entry, {"LD_PRELOAD=", "GPUPROF_"})) kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

void become_merge(const std::filesystem::path& gpuprof, const std::filesystem::path& folder, int status) {
  const int error =
      become(pointers_to(merge_command(gpuprof, folder, status)).data(), environment_for_gpuprof().data());
  throw std::system_error(error, std::generic_category(), "cannot start " + gpuprof.string());
}

void run_merge(const std::filesystem::path& gpuprof, const std::filesystem::path& folder) {
  // The program must not hear of a child that it did not start. It is exiting, so this is never undone.
  if (std::signal(SIGCHLD, SIG_DFL) == SIG_ERR)
    throw std::system_error(errno, std::generic_category(), "signal");

  pid_t child = 0;
  if (const int error = start_child(pointers_to(merge_command(gpuprof, folder, 0)).data(),
                                    environment_for_gpuprof().data(), child))
    throw std::system_error(error, std::generic_category(), "cannot start " + gpuprof.string());
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status != 0) throw std::runtime_error("the merge was stopped");
}

}  // namespace gpuprof::runtime
