// What the ranks' calls needed of each other.
#pragma once

#include "analysis/flows/graph.hpp"
#include "analysis/flows/messages.hpp"

namespace gpuprof::flows {

// A rank's call of MPI_Init or MPI_Finalize, which has no event of a collective.
struct Attendance {
  Moment arrival;
  Ticks end;
};

// The calls' locations are the graph's.
void add_mpi_edges(MessageMatcher& messages, std::span<const Attendance> init, std::span<const Attendance> finalize,
                   Graph& graph);

}  // namespace gpuprof::flows
