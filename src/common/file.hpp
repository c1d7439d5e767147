#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace gpuprof {

// Returns 0 or an errno value. Allocates nothing, and raises neither SIGPIPE nor SIGXFSZ.
int write_all(int descriptor, std::span<const std::byte> bytes) noexcept;

template <class Object>
std::span<const std::byte> object_bytes(const Object& object) {
  return std::as_bytes(std::span(&object, 1));
}

// An open file whose failures are std::system_error that name it.
class File {
 public:
  File(std::filesystem::path path, int flags);
  // Takes over what a call has just returned, which may be a socket or the like. `path` is for messages.
  File(int descriptor, std::filesystem::path path);
  // A file with no name, which goes when it is closed.
  static File temporary(const std::filesystem::path& folder);
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  int descriptor() const { return descriptor_; }
  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const;
  void append(std::span<const std::byte> bytes) const;
  // False if the file ends first.
  bool read_at(uint64_t offset, std::span<std::byte> bytes) const;
  // Appends all of another file.
  void append(const File& other) const;
  // False only if another process holds the lock: a file system without locks refuses nobody.
  bool try_lock() const;
  // Tries for at most so long.
  bool lock_within(std::chrono::milliseconds timeout) const;

 private:
  [[noreturn]] void fail(const char* action, int error) const;

  std::filesystem::path path_;
  int descriptor_;
};

// For reading a file that may be missing or forbidden.
std::optional<File> open_if_allowed(const std::string& path);

// Two connected sockets, which exec closes.
std::pair<File, File> socket_pair();

// Empty if the folder cannot be read to its end.
std::optional<size_t> count_entries(const std::filesystem::path& folder);

// TMPDIR, or /tmp. Unlike the standard function, it does not fail before the folder is needed.
std::filesystem::path temporary_folder();

std::string read_to_end(int descriptor);

// The whole of a file, or "" if it cannot be read.
std::string contents_or_empty(const std::filesystem::path& path);

}  // namespace gpuprof
