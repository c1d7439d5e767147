#pragma once

#include "spool/records.hpp"

namespace gpuprof::runtime {

// Gives the open_function records of this thread's hooked functions that are open before `next`, which has
// the frame of its hook. Of the hooks in C, only functions are found that have been entered in a pause, and
// not inlined.
void walk_hooked_functions(const spool::Record& next, void (*add)(void* data, const spool::Record& record),
                           void* data) noexcept;

}  // namespace gpuprof::runtime
