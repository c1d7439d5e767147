#pragma once

#include "otf2/read/vocabulary.hpp"

namespace gpuprof::otf2 {

// Reads at most `limit` records, since OTF2 can go round and round in a file that was cut short.
void read_global_definitions(OTF2_Reader* reader, uint64_t limit, events::Definitions& definitions,
                             Vocabulary& vocabulary);

}  // namespace gpuprof::otf2
