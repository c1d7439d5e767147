#include "run/child.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <system_error>

#include "common/text.hpp"

namespace gpuprof::run {

int run_child(const std::vector<std::string>& words, const File& output) {
  const auto check = [&](int error) {
    if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + words.front());
  };
  posix_spawn_file_actions_t actions;
  check(posix_spawn_file_actions_init(&actions));
  pid_t child = 0;
  int error = posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  if (error == 0)
    error = posix_spawn(&child, words.front().c_str(), &actions, nullptr, pointers_to(words).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  check(error);
  int status = 0;
  while (waitpid(child, &status, 0) < 0) check(errno == EINTR ? 0 : errno);
  return status;
}

}  // namespace gpuprof::run
