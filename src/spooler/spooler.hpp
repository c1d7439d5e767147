// The spooler: the process that writes the spools of a family of processes, and finishes their run. Whatever
// needs a file, a thread or much time happens here, and not in the program.
#pragma once

#include <sys/types.h>

#include <string>

namespace gpuprof::spooler {

struct Start {
  // The process that has started the spooler.
  pid_t root;
  std::string program;
  bool clock_is_tsc;
  // For SpoolerAddress.
  std::string run;
};

// Standard input is a socket to the root.
void serve_family(const Start& start);

}  // namespace gpuprof::spooler
