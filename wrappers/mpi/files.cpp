#include "mpi/files.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <unordered_map>

#include "mpi/messages.hpp"

namespace gpuprof::mpi {
namespace {

struct OpenFiles {
  std::mutex mutex;
  // The text of each one's path.
  std::unordered_map<MPI_File, uint32_t> paths;
};

// Never destroyed, as exit handlers may call MPI.
OpenFiles& open_files = *new OpenFiles;

bool name_file(MPI_File file) {
  const auto lock = lock_if_needed(open_files.mutex);
  const auto found = open_files.paths.find(file);
  if (found != open_files.paths.end()) rank::attach(events::kFile(found->second));
  return found != open_files.paths.end();
}

}  // namespace

void note_opened(MPI_File file, const char* name) noexcept {
  const int saved_errno = errno;
  std::array<char, PATH_MAX> path{};
  // A name may begin with that of a file system, and is then no path.
  const uint32_t text = rank::id_of_text(realpath(name, path.data()) != nullptr ? path.data() : name);
  errno = saved_errno;
  guarded([&] {
    const auto lock = lock_if_needed(open_files.mutex);
    open_files.paths[file] = text;
  });
  name_file(file);
}

ClosedFile::ClosedFile(const MPI_File* file) noexcept {
  if (file == nullptr) return;
  const auto lock = lock_if_needed(open_files.mutex);
  if (const auto known = open_files.paths.extract(*file)) path_ = known.mapped();
}

void ClosedFile::record() const noexcept {
  if (path_) rank::attach(events::kFile(*path_));
}

void note_use(MPI_File file) noexcept { name_file(file); }

void note_write(MPI_File file, MPI_Count count, MPI_Datatype type) noexcept {
  if (name_file(file)) rank::attach(events::kBytesWritten(bytes_of(count, type)));
}

void note_read(MPI_File file, MPI_Count count, MPI_Datatype type, const MPI_Status* status) noexcept {
  const uint64_t wanted = bytes_of(count, type);
  if (name_file(file))
    rank::attach(events::kBytesRead(
        status != nullptr && wanted > 0 ? std::min(wanted, bytes_received(*status)) : wanted));
}

}  // namespace gpuprof::mpi
