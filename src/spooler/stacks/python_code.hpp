// Reads what a Python interpreter in another process knows of its code and its threads.
#pragma once

#include <cstdint>

#include "channel/stacks/block.hpp"
#include "spool/records.hpp"
#include "spooler/stacks/process_memory.hpp"

namespace gpuprof::spooler {

// All but its id. `version` is the second number of Python's.
spool::PythonCode read_python_code(ProcessMemory& memory, uint32_t version, channel::Address code);

// The PyThreadState of the thread with this pthread_t, or 0.
channel::Address find_python_thread(ProcessMemory& memory, const channel::StackBlock& block,
                                    channel::Address self);

}  // namespace gpuprof::spooler
