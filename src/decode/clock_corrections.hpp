// From a rank's own clock to rank 0's.
#pragma once

#include <span>

#include "decode/clock_map.hpp"
#include "events/layout.hpp"

namespace gpuprof::decode {

// None or two, as OTF2 ignores a single one.
events::ClockCorrections clock_corrections(std::span<const spool::ClockOffset> offsets, ClockMap clock);

// Makes the layout's times those that a reader will see.
void correct_times(const events::ClockCorrections& corrections, events::ProcessLayout& layout);

}  // namespace gpuprof::decode
