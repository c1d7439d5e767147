// Records in which waits a thread blocks, and which thread ends each. Hooks would show that time as work of
// the function that waits. Samples show it as blocked, so a sampled process needs none of this.
#pragma once

#include "channel/sender.hpp"
#include "runtime/core/libraries.hpp"

namespace gpuprof::runtime::pthreads {

void declare_waits(channel::Sender& spool);

// For mutexes, condition variables, semaphores, barriers, and the futexes of C++'s futures, latches and
// atomic waits.
void* replacement_for_waits(const Import& import) noexcept;

}  // namespace gpuprof::runtime::pthreads
