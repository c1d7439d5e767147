#include "common/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <utility>
#include <vector>

#include "common/signals.hpp"

namespace gpuprof {

int write_all(int descriptor, std::span<const std::byte> bytes) noexcept {
  const SignalsBlocked blocked;
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes = bytes.subspan(written);
    } else if (const int error = errno; error != EINTR) {
      if (error == EPIPE) discard_pending(SIGPIPE);
      if (error == EFBIG) discard_pending(SIGXFSZ);
      return error;
    }
  }
  return 0;
}

File::File(std::filesystem::path path, int flags)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail("open", errno);
  // A program started with a standard stream closed would otherwise print into this file.
  if (descriptor_ <= STDERR_FILENO) {
    const int moved = fcntl(descriptor_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int error = errno;
    close(std::exchange(descriptor_, moved));
    if (moved < 0) fail("open", error);
  }
}

File::File(int descriptor, std::filesystem::path path) : path_(std::move(path)), descriptor_(descriptor) {
  if (descriptor_ < 0) fail("create", errno);
}

File File::temporary(const std::filesystem::path& folder) {
  std::string name = folder / "gpuprof-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  File file(descriptor, name);
  unlink(name.c_str());
  return file;
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

uint64_t File::size() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) fail("examine", errno);
  return status.st_size;
}

void File::append(std::span<const std::byte> bytes) const {
  if (const int error = write_all(descriptor_, bytes)) fail("write", error);
}

void File::append(const File& other) const {
  const uint64_t bytes = other.size();
  std::vector<std::byte> piece;
  for (uint64_t offset = 0; offset < bytes; offset += piece.size()) {
    piece.resize(std::min<uint64_t>(bytes - offset, 1U << 20U));
    if (!other.read_at(offset, piece)) throw std::runtime_error(other.path().string() + " was cut short");
    append(piece);
  }
}

bool File::read_at(uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count == 0) return false;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("read", errno);
    offset += count;
    bytes = bytes.subspan(count);
  }
  return true;
}

bool File::try_lock() const { return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

bool File::lock_within(std::chrono::milliseconds timeout) const {
  constexpr std::chrono::milliseconds kPause(5);
  for (; !try_lock(); timeout -= kPause) {
    if (timeout < kPause) return false;
    std::this_thread::sleep_for(kPause);
  }
  return true;
}

void File::fail(const char* action, int error) const {
  throw std::system_error(error, std::generic_category(),
                          std::string("cannot ") + action + " " + path_.string());
}

std::filesystem::path temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

std::optional<File> open_if_allowed(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  return descriptor >= 0 ? std::optional<File>(std::in_place, descriptor, path) : std::nullopt;
}

std::pair<File, File> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "socketpair");
  return {File(ends[0], "a socket"), File(ends[1], "a socket")};
}

std::optional<size_t> count_entries(const std::filesystem::path& folder) {
  std::error_code error;
  size_t count = 0;
  for (std::filesystem::directory_iterator each(folder, error); !error && each != end(each);
       each.increment(error))
    ++count;
  return error ? std::nullopt : std::optional(count);
}

std::string read_to_end(int descriptor) {
  std::string text;
  std::array<char, 16384> piece{};
  for (ssize_t count = 0; (count = read(descriptor, piece.data(), piece.size())) > 0;) {
    text.append(piece.data(), count);
  }
  return text;
}

std::string contents_or_empty(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return "";
  std::string text = read_to_end(descriptor);
  close(descriptor);
  return text;
}

}  // namespace gpuprof
