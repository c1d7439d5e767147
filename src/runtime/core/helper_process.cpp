#include "runtime/core/helper_process.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <system_error>

#include "common/install.hpp"
#include "common/message.hpp"
#include "common/signals.hpp"
#include "common/text.hpp"
#include "runtime/core/spawn.hpp"

namespace gpuprof::runtime {
namespace {

// A program that was started with a standard stream closed must not print into it.
File above_standard_streams(File socket) {
  return {fcntl(socket.descriptor(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "a socket"};
}

// What is preloaded is meant for the program.
std::vector<char*> environment_for_helper() {
  std::vector<char*> kept;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!starts_with_any(*entry, {"LD_PRELOAD=", "LD_AUDIT="})) kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

}  // namespace

File start_helper(std::vector<std::string> arguments) {
  // The library may have been loaded by a relative path, and the program may change its folder.
  static const auto& gpuprof = *new std::string(program_folder_from_library() / "gpuprof");
  arguments.insert(arguments.begin(), gpuprof);
  const SignalsBlocked blocked;
  auto ends = socket_pair();
  File ours = above_standard_streams(std::move(ends.first));
  const File theirs = above_standard_streams(std::move(ends.second));
  if (const int error = start_unseen(pointers_to(arguments).data(), environment_for_helper().data(),
                                     theirs.descriptor(), has_standard_error()))
    throw std::system_error(error, std::generic_category(), "cannot start " + gpuprof);
  return ours;
}

}  // namespace gpuprof::runtime
