#include "runtime/helper_process.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "common/file.hpp"
#include "common/signals.hpp"
#include "common/text.hpp"
#include "runtime/merge_process.hpp"
#include "runtime/spawn.hpp"

namespace gpuprof::runtime {
namespace {

// A program that was started with a standard stream closed must not print into it.
int moved_above_standard_streams(int descriptor) {
  if (descriptor > STDERR_FILENO) return descriptor;
  const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
  return moved;
}

}  // namespace

HelperProcess::HelperProcess(std::vector<std::string> words) : words_(std::move(words)) {
  for (const char* entry : environment_for_gpuprof()) {
    if (entry != nullptr) environment_.emplace_back(entry);
  }
  word_pointers_ = pointers_to(words_);
  environment_pointers_ = pointers_to(environment_);
}

int HelperProcess::start() noexcept {
  const SignalsBlocked blocked;
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return -errno;
  const int ours = moved_above_standard_streams(ends[0]);
  const int theirs = moved_above_standard_streams(ends[1]);
  const int error = ours < 0 || theirs < 0
                        ? EMFILE
                        : start_unseen(word_pointers_.data(), environment_pointers_.data(), theirs);
  close(theirs);
  if (error != 0) close(ours);
  return error != 0 ? -error : ours;
}

std::string HelperProcess::output() {
  const SignalsBlocked blocked;
  const int socket = start();
  if (socket < 0) throw std::system_error(-socket, std::generic_category(), "cannot start " + words_.front());
  std::string text = read_to_end(socket);
  close(socket);
  return text;
}

}  // namespace gpuprof::runtime
