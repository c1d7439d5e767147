#include "runtime/sources/files/open_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <cstring>

#include "common/text.hpp"
#include "runtime/core/session.hpp"
#include "runtime/output/calls.hpp"

namespace gpuprof::runtime::files {
namespace {

// One more than the file, or 0 if that is not known yet. Higher descriptors are looked up each time.
std::array<std::atomic<uint32_t>, 65'536> known_files{};

// A signal handler's stack may be small.
using PathBuffer = std::array<char, Labels::kMaxNameBytes>;

// Empty if it is not known.
std::string_view path_of(int descriptor, PathBuffer& buffer) {
  if (descriptor == AT_FDCWD) return getcwd(buffer.data(), buffer.size()) != nullptr ? buffer.data() : "";
  std::array<char, 32> link = {"/proc/self/fd/"};
  std::to_chars(link.data() + std::strlen(link.data()), &link.back(), descriptor);
  const ssize_t length = readlink(link.data(), buffer.data(), buffer.size());
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

uint32_t id_of_path(std::string_view path) {
  return is_in_mpi_init || starts_with_any(path, {"/proc/", "/sys/", "/dev/", "/memfd:"})
             ? 0
             : id_of_text(current_session()->spool(), path);
}

// `rest` is empty, or ends with a slash.
uint32_t id_of_folder(int start, std::string_view rest) {
  const int saved_errno = errno;
  PathBuffer buffer;
  size_t size = rest.starts_with('/') ? 0 : path_of(start, buffer).size();
  if (size > 1 && size < buffer.size()) buffer[size++] = '/';
  size += rest.copy(buffer.data() + size, buffer.size() - size);
  const uint32_t folder = size > 0 ? id_of_path({buffer.data(), size}) : 0;
  errno = saved_errno;
  return folder;
}

uint32_t look_up(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) return 0;
  if (S_ISDIR(status.st_mode)) return id_of_folder(descriptor, "");
  if (!S_ISREG(status.st_mode)) return 0;
  PathBuffer buffer;
  std::string_view path = path_of(descriptor, buffer);
  if (constexpr std::string_view kGone = " (deleted)"; path.ends_with(kGone))
    path.remove_suffix(kGone.size());
  return id_of_path(path.empty() ? "(a file whose name is not known)" : path);
}

}  // namespace

// By its spelling alone, as a look-up would cost as much as the call.
uint32_t folder_of(int start, const char* path) noexcept {
  if (path == nullptr || path[0] == '\0' || session_of_this_process() == nullptr) return 0;
  std::string_view rest = path;
  while (rest.starts_with("./")) rest.remove_prefix(2);
  rest = rest.substr(0, rest.rfind('/', rest.find_last_not_of('/')) + 1);
  return rest.empty() && start != AT_FDCWD ? file_of(start) : id_of_folder(start, rest);
}

uint32_t file_of(int descriptor) noexcept {
  if (descriptor <= STDERR_FILENO) return 0;
  const bool is_listed = descriptor < std::ssize(known_files);
  if (const uint32_t known = is_listed ? known_files[descriptor].load(std::memory_order_relaxed) : 0)
    return known - 1;
  // The child of a vfork has this memory, and descriptors of its own.
  if (session_of_this_process() == nullptr) return 0;
  const int saved_errno = errno;
  const uint32_t file = look_up(descriptor);
  if (is_listed && fcntl(descriptor, F_GETFD) >= 0) known_files[descriptor] = file + 1;
  errno = saved_errno;
  return file;
}

bool is_unused(int descriptor) noexcept {
  return descriptor >= 0 && descriptor < std::ssize(known_files) &&
         known_files[descriptor].load(std::memory_order_relaxed) == 0;
}

void forget(unsigned first, unsigned last) noexcept {
  // Reading alone leaves the pages of unused descriptors without memory.
  for (size_t each = first; each <= last && each < known_files.size(); ++each) {
    if (known_files[each].load(std::memory_order_relaxed) != 0)
      known_files[each].store(0, std::memory_order_relaxed);
  }
}

}  // namespace gpuprof::runtime::files
