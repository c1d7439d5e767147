// Follows the program's communicators. All members of one work out the same key for it, with no message.
#pragma once

#include <optional>

#include "mpi/call.hpp"

namespace gpuprof::mpi {

struct Shape {
  uint32_t index = 0;
  int rank = 0;
  int size = 0;
  // How many ranks a message may go to: those of the other group, if it joins two.
  int peers = 0;
  bool joins_groups = false;
};

void note_first_communicators();

// One that is unknown, or that reaches beyond this job, counts as a loss.
std::optional<Shape> shape_of(MPI_Comm comm) noexcept;
bool is_known(MPI_Comm comm) noexcept;

// `made` may be MPI_COMM_NULL. So may `parent`, if the members share none.
void note_communicator(MPI_Comm parent, MPI_Comm made, int tag = 0) noexcept;
// It asks nothing of `made`, which after MPI_Comm_idup is not yet usable.
void note_duplicate(MPI_Comm parent, MPI_Comm made) noexcept;
void rename_communicator(MPI_Comm comm, const char* name) noexcept;
// Its key and a name, but no index. It counts a loss as shape_of() does.
std::optional<spool::Window> next_window_of(MPI_Comm comm);
// Empty if a member is not of this job.
events::RankRuns world_ranks_of(MPI_Group group);

// Libraries free theirs from callbacks too, inside other calls.
int free_communicator(Function& function, int (*real)(MPI_Comm*), MPI_Comm* comm);

}  // namespace gpuprof::mpi
