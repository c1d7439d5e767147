// MPI's I/O. A call that does not block has its bytes when it starts.
#pragma once

#include <optional>

#include "mpi/call.hpp"

namespace gpuprof::mpi {

void note_opened(MPI_File file, const char* name) noexcept;

// Takes a file off the list before MPI closes it, as another thread may be given the handle at once.
class ClosedFile {
 public:
  explicit ClosedFile(const MPI_File* file) noexcept;
  void record() const noexcept;

 private:
  std::optional<uint32_t> path_;
};

void note_use(MPI_File file) noexcept;
void note_write(MPI_File file, MPI_Count count, MPI_Datatype type) noexcept;
// A read may end at the end of the file. Only its status, if it has one yet, tells.
void note_read(MPI_File file, MPI_Count count, MPI_Datatype type,
               const MPI_Status* status = nullptr) noexcept;

}  // namespace gpuprof::mpi
