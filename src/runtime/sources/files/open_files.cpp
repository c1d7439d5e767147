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

uint32_t look_up(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return 0;
  std::array<char, 32> link = {"/proc/self/fd/"};
  std::to_chars(link.data() + std::strlen(link.data()), &link.back(), descriptor);
  // A signal handler's stack may be small.
  std::array<char, Labels::kMaxNameBytes> buffer;
  const ssize_t length = readlink(link.data(), buffer.data(), buffer.size());
  std::string_view path =
      length > 0 ? std::string_view(buffer.data(), length) : "(a file whose name is not known)";
  if (constexpr std::string_view kGone = " (deleted)"; path.ends_with(kGone))
    path.remove_suffix(kGone.size());
  return starts_with_any(path, {"/proc/", "/sys/", "/dev/", "/memfd:"})
             ? 0
             : id_of_text(current_session()->spool(), path);
}

}  // namespace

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

void forget(unsigned first, unsigned last) noexcept {
  // Reading alone leaves the pages of unused descriptors without memory.
  for (size_t each = first; each <= last && each < known_files.size(); ++each) {
    if (known_files[each].load(std::memory_order_relaxed) != 0)
      known_files[each].store(0, std::memory_order_relaxed);
  }
}

}  // namespace gpuprof::runtime::files
