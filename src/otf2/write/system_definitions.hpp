#pragma once

#include <map>
#include <span>

#include "events/layout.hpp"
#include "otf2/write/definition_queue.hpp"

namespace gpuprof::otf2 {

// Defines the system tree, the location groups and the locations. A process's group id is its rank.
void define_system(DefinitionQueue& queue, std::span<const events::ProcessLayout> processes);

}  // namespace gpuprof::otf2
