#pragma once

#include "runtime/hooks/backtrace.hpp"
#include "spool/records.hpp"

namespace gpuprof::runtime {

// Only the hooks in assembly can be told so.
bool is_in_recorded_function(uintptr_t return_address) noexcept;

// For a function that is being entered. None if it lies further off than spool::kLargestFiberFrame.
std::optional<StackRoot> near_root_of_stack(uintptr_t return_address, uintptr_t frame) noexcept;

// Gives the open_function records of this thread's hooked functions that are open before `next`, which has
// the frame of its hook. Of the hooks in C, only functions are found that have been entered in a pause, and
// not inlined.
void walk_hooked_functions(const spool::Record& next, void (*add)(void* data, const spool::Record& record),
                           void* data) noexcept;

}  // namespace gpuprof::runtime
