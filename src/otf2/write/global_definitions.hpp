#pragma once

#include <otf2/otf2.h>

#include <span>

#include "events/layout.hpp"
#include "events/tables.hpp"

namespace gpuprof::otf2 {

// `processes` are in the order of their ranks, from 0 up. The first `mpi_ranks` of them are an MPI job.
void write_global_definitions(OTF2_GlobalDefWriter* writer, events::Tables& tables,
                              std::span<const events::ProcessLayout> processes, uint32_t mpi_ranks);

}  // namespace gpuprof::otf2
