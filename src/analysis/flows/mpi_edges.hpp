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

// A thread comes back to MPI after a while.
struct Return {
  Ticks end;
};
using Returns = Series<Return, 1024>;

// What the ranks' threads did apart from their messages.
struct MpiVisits {
  std::vector<Attendance> init;
  std::vector<Attendance> finalize;
  // By location.
  std::vector<Returns> returns;
};

// The calls' locations are the graph's.
void add_mpi_edges(MessageMatcher& messages, MpiVisits& visits, Graph& graph);

}  // namespace gpuprof::flows
