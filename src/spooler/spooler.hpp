// The spooler: the process that writes the spools of a family of processes, and finishes their run. Whatever
// needs a file, a thread or much time happens here, and not in the program.
#pragma once

#include <sys/types.h>

#include <string>

namespace gpuprof::spooler {

// Standard input is a socket to the process `root`, which has started it. `run` is for SpoolerAddress.
void serve_family(pid_t root, bool clock_is_tsc, const std::string& run);

}  // namespace gpuprof::spooler
