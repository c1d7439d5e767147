#pragma once

#include <otf2/otf2.h>

#include "events/process_sink.hpp"

namespace gpuprof::otf2 {

// Closing it notes in `location` what was written.
std::unique_ptr<events::LocationSink> open_location(OTF2_Archive* archive, events::LocationLayout& location,
                                                    events::Tables& tables);

}  // namespace gpuprof::otf2
