#pragma once

#include <cstdint>

#include "spool/records.hpp"

namespace gpuprof::runtime {

// Gives the open_function records of this thread's hooked functions whose frames lie at `lowest` or above.
// Only the hooks in assembly are found.
void walk_hooked_functions(uintptr_t lowest, bool is_leaving,
                           void (*add)(void* data, uint64_t site, uintptr_t frame), void* data) noexcept;

}  // namespace gpuprof::runtime
