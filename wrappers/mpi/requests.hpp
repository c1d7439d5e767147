// The operations that have started and not yet completed, by their requests.
#pragma once

#include <optional>

#include "mpi/call.hpp"

namespace gpuprof::mpi {

// A send, a receive or a collective, as the event of its start. Empty if there is nothing to record.
using Operation = std::optional<spool::MpiEvent>;

// Gives it an id, and records its start.
void start(Operation& operation) noexcept;
void track(MPI_Request request, const Operation& started) noexcept;
void start_and_track(MPI_Request request, Operation operation) noexcept;

// For persistent requests.
void remember(MPI_Request request, const Operation& operation) noexcept;
void restart(int count, const MPI_Request* requests) noexcept;
void forget(MPI_Request request) noexcept;
// Whether each is null, or persistent and not started.
bool are_inactive(int count, const MPI_Request* requests) noexcept;

// Once MPI has completed a request, another thread may be given its handle before we hear of it. So read the
// moment before the call, to name the operation that the handle stood for then.
uint64_t current_moment() noexcept;
Operation find_operation(MPI_Request request, uint64_t moment) noexcept;
Operation take_operation(MPI_Request request, uint64_t moment) noexcept;

}  // namespace gpuprof::mpi
