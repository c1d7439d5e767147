// The start and the end of a job.
#pragma once

#include "mpi/call.hpp"

namespace gpuprof::mpi {

void join_job() noexcept;

// It is called for MPI_Init, and again for another tool's or MPI's own PMPI_Init inside that. The innermost
// joins the job, as a tool may keep some ranks to itself.
template <class... Arguments>
int initialise(Function& function, int (*real)(Arguments...), Arguments... arguments) {
  const Call call(function);
  if (call.is_outermost()) rank::enter_init();
  const int error = real(arguments...);
  rank::leave_init();
  if (error == MPI_SUCCESS) join_job();
  return error;
}

int finalise(Function& function, int (*real)());
int abort_job(Function& function, int (*real)(MPI_Comm, int), MPI_Comm comm, int code);

}  // namespace gpuprof::mpi
