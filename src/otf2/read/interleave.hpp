// The two orders in which several locations can be read.
#pragma once

#include "otf2/read/cursor.hpp"
#include "otf2/read/reader.hpp"

namespace gpuprof::otf2 {

// One location after the other.
void read_in_turn(const Source& source, std::span<const events::Location> locations,
                  const Receiver& receiver);

// By time, and at one time in the order of `locations`. If more than `max_open` of them are alive at once,
// the others are opened anew for each batch.
void read_by_time(const Source& source, std::span<const events::Location> locations, size_t max_open,
                  const Receiver& receiver);

}  // namespace gpuprof::otf2
