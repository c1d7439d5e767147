// The events that kernels count by themselves. They need neither a GPU nor CUPTI, and any thread may call
// these.
#pragma once

#include "counters/catalogue/event.hpp"
#include "counters/catalogue/event_name.hpp"
#include "probes/abi/counts.hpp"

namespace gpuprof::counters {

// Those of a user's probe become events too.
void add_probe_results(const std::vector<events::ProbeResult>& results);

std::vector<std::string> probed_event_names();
// Empty if it is no group.
std::vector<std::string> probed_group(std::string_view name);
// Throws UnknownEvent.
Event resolve_probed(const EventName& name);

}  // namespace gpuprof::counters
