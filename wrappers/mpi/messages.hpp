// Point-to-point messages. Their buffers may be a GPU's, and are never looked at.
#pragma once

#include "mpi/requests.hpp"

namespace gpuprof::mpi {

// A type is not looked at if the count is 0.
uint64_t bytes_of(MPI_Count count, MPI_Datatype type) noexcept;

uint64_t bytes_received(const MPI_Status& status) noexcept;

// These are empty for MPI_PROC_NULL, and for arguments that MPI will refuse.
Operation outgoing(MPI_Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) noexcept;
Operation incoming(int peer, MPI_Comm comm) noexcept;

void note_send(Operation send) noexcept;
void note_receive(Operation receive, const MPI_Status& status) noexcept;
// `action` says whether it was blocking.
void record_arrival(spool::MpiAction action, spool::MpiEvent& receive, const MPI_Status& status) noexcept;

// A matched probe knows the communicator, and its receive does not.
void note_match(MPI_Message message, const Operation& receive) noexcept;
Operation take_match(const MPI_Message* message) noexcept;

// Lends a status to a call that ignores its own.
class KeptStatus {
 public:
  explicit KeptStatus(MPI_Status*& status) {
    if (status == MPI_STATUS_IGNORE) status = &own_;
  }

 private:
  mutable MPI_Status own_{};
};

}  // namespace gpuprof::mpi
