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

[[gnu::constructor(101)]] void remember_standard_error() { has_standard_error(); }

}  // namespace

bool has_standard_error() noexcept {
  const int saved_errno = errno;
  static const auto kFirst = file_of_standard_error();
  const bool is_same = kFirst && kFirst == file_of_standard_error();
  errno = saved_errno;
  return is_same;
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
