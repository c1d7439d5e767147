// An exception, a longjmp and a switch of contexts take a thread past its hooks. Each is recorded as it
// happens, so that the time after it is not that of the function that it left.
#pragma once

#include <csignal>

#include "runtime/core/libraries.hpp"

namespace gpuprof::runtime {

// The first call must come from a constructor, as it takes the loader's lock.
void* replacement_for_jump(const Import& import) noexcept;

// Any record ends a run of calls, and a fiber that polls switches between any two. Only hooks need to know.
bool is_switch_worth_a_record() noexcept;

// Stands in for sigaltstack.
int set_signal_stack(const stack_t* stack, stack_t* old);

}  // namespace gpuprof::runtime
