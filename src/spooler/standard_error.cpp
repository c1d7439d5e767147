#include "spooler/standard_error.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "common/file.hpp"

namespace gpuprof::spooler {

void point_at_null(int descriptor) {
  if (dup2(File("/dev/null", O_RDWR).descriptor(), descriptor) < 0)
    throw std::system_error(errno, std::generic_category(), "dup2");
}

// A program may point it elsewhere for a while, and keep it under another number.
void follow_standard_error_of(pid_t process) {
  struct stat own {};
  if (fstat(STDERR_FILENO, &own) != 0 || (!S_ISFIFO(own.st_mode) && !S_ISSOCK(own.st_mode))) return;
  const auto is_same = [&](const std::filesystem::path& descriptor) {
    struct stat other {};
    return stat(descriptor.c_str(), &other) == 0 && other.st_dev == own.st_dev && other.st_ino == own.st_ino;
  };
  const std::filesystem::path descriptors = "/proc/" + std::to_string(process) + "/fd";
  if (is_same(descriptors / "2")) return;
  std::error_code error;
  bool has_any = false;
  for (std::filesystem::directory_iterator each(descriptors, error); !error && each != decltype(each)();
       each.increment(error)) {
    if (is_same(*each)) return;
    has_any = true;
  }
  // A process that is dying has none, and the user is yet to hear of that.
  if (has_any && !error) point_at_null(STDERR_FILENO);
}

}  // namespace gpuprof::spooler
