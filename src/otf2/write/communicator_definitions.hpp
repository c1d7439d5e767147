#pragma once

#include <span>

#include "events/layout.hpp"
#include "otf2/write/definition_queue.hpp"

namespace gpuprof::otf2 {

// Defines the groups and communicators of MPI, of each process's threads, and of each one's window for
// copies.
void define_communicators(DefinitionQueue& queue, const events::Tables& tables,
                          std::span<const events::ProcessLayout> processes, uint32_t mpi_ranks);

}  // namespace gpuprof::otf2
