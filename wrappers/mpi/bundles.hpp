// A bundle is what one request stands for if that is not one plain message: the two of MPI_Isendrecv, those
// of a neighbourhood collective, or one whose partitions become ready one by one.
#pragma once

#include <vector>

#include "mpi/collectives.hpp"

namespace gpuprof::mpi {

struct Bundle {
  // Each as the event of its start. A receive has its sender, tag and bytes already.
  std::vector<spool::MpiEvent> parts;
  // The length of its receive is that of the buffer.
  bool is_unmeasured = false;
  // If it has any, it starts when all are ready.
  int partitions = 0;
  int ready = 0;
  bool is_started = false;
};

// The operation that holds it, which is empty if it has no parts.
Operation as_operation(Bundle bundle) noexcept;
inline bool is_bundle(const spool::MpiEvent& event) { return event.action == spool::MpiAction::start_bundle; }
void start_bundle(const spool::MpiEvent& operation) noexcept;
// It is given up then, unless it is persistent.
void complete_bundle(const spool::MpiEvent& operation) noexcept;
void make_persistent(const spool::MpiEvent& operation, bool is_persistent) noexcept;

Operation send_and_receive(const Operation& send, MPI_Count count, MPI_Datatype type, int peer, int tag,
                           MPI_Comm comm) noexcept;

Operation in_partitions(int partitions, const Operation& send) noexcept;
Operation all_partitions(MPI_Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) noexcept;
void note_ready(MPI_Request request, int partitions) noexcept;

// Call these two only once MPI has accepted the arguments. The first is for a call that blocks.
Bundle with_neighbours(MPI_Comm comm, const Parts& out, const Parts& in) noexcept;
void record_exchange(const Bundle& exchange) noexcept;

}  // namespace gpuprof::mpi
