#include "common/message.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <new>
#include <optional>
#include <string>

#include "common/file.hpp"
#include "common/text.hpp"

namespace gpuprof {
namespace {

// An inherited descriptor is never close-on-exec, and a closed stream has none.
std::optional<std::pair<dev_t, ino_t>> file_of_standard_error() {
  struct stat status {};
  if (fileno(stderr) != STDERR_FILENO || fcntl(STDERR_FILENO, F_GETFD) != 0 ||
      fstat(STDERR_FILENO, &status) != 0)
    return {};
  return std::pair(status.st_dev, status.st_ino);
}

bool is_pinned = false;
std::optional<std::pair<dev_t, ino_t>> pinned_file;

}  // namespace

void pin_standard_error() noexcept {
  pinned_file = file_of_standard_error();
  is_pinned = true;
}

bool has_standard_error() noexcept {
  const auto file = file_of_standard_error();
  return file && (!is_pinned || file == pinned_file);
}

void tell_user_verbatim(std::string_view lines) noexcept {
  const int saved_errno = errno;
  if (has_standard_error()) write_all(STDERR_FILENO, std::as_bytes(std::span(lines)));
  errno = saved_errno;
}

void tell_user(std::string_view text, std::string_view speaker) noexcept {
  const int saved_errno = errno;
  try {
    tell_user_verbatim(std::string(speaker) + ": " + printable(text) + "\n");
  } catch (const std::bad_alloc&) {
    tell_user_verbatim("gpuprof: out of memory\n");
  }
  errno = saved_errno;
}

}  // namespace gpuprof
