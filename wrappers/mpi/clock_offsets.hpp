#pragma once

#include "mpi/call.hpp"

namespace gpuprof::mpi {

// Measures how far each rank's clock is from rank 0's. Ranks that read the same ticks need no measuring
// among themselves, so one of them speaks for all. Every rank of the job makes these calls together.
class ClockOffsets {
 public:
  ClockOffsets();

  spool::ClockOffset measure() const;
  void wait_for_all() const;
  void release();

 private:
  MPI_Comm job_ = MPI_COMM_NULL;
  MPI_Comm sharers_ = MPI_COMM_NULL;
  // The first of each set of sharers.
  MPI_Comm speakers_ = MPI_COMM_NULL;
};

}  // namespace gpuprof::mpi
