// The one clock of a process's trace: the time-stamp counter where it is invariant, else CLOCK_MONOTONIC.
#pragma once

#include <cstdint>

#include "spool/records.hpp"

namespace gpuprof::channel {

bool has_invariant_tsc();
// Once, before any reading.
void use_clock(bool is_tsc);
bool clock_is_tsc() noexcept;
uint64_t ticks() noexcept;
// Near enough for a limit.
inline uint64_t ticks_in(uint64_t microseconds) { return microseconds * (clock_is_tsc() ? 3000 : 1000); }
spool::ClockSample sample_clock();
uint64_t monotonic_nanoseconds() noexcept;
uint64_t realtime_nanoseconds();

// Processes that give the same answer read the same monotonic clock.
std::string monotonic_clock_identity();

}  // namespace gpuprof::channel
