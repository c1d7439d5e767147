#pragma once

#include "trace/read/vocabulary.hpp"

namespace gpuprof::trace {

events::RegionKind kind_of_region(OTF2_RegionRole role, OTF2_Paradigm paradigm, std::string_view file);

inline bool is_per_region(OTF2_MetricOccurrence occurrence) { return occurrence != OTF2_METRIC_ASYNCHRONOUS; }
inline bool is_accumulated(OTF2_MetricMode mode) { return mode == OTF2_METRIC_ACCUMULATED_START; }

// Reads at most `limit` records, since OTF2 can go round and round in a file that was cut short.
void read_global_definitions(OTF2_Reader* reader, uint64_t limit, events::Definitions& definitions,
                             Vocabulary& vocabulary);

}  // namespace gpuprof::trace
