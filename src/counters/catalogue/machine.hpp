// The events of this machine's GPUs. Each function initialises CUDA, and may throw cuda::Error.
#pragma once

#include "counters/catalogue/catalogue.hpp"

namespace gpuprof::counters {

const Catalogue& catalogue_of_device(uint32_t device, cuda::Facility facility);

// Throws UnknownEvent.
Event resolve_event(const EventName& name);

// Those of the first GPU that can be counted: without permission, only the ones that need none.
std::vector<std::string> event_names();

}  // namespace gpuprof::counters
