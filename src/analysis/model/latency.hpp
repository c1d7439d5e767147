// How long one block would take if it had its multiprocessor and the memory to itself.
#pragma once

#include "analysis/model/work.hpp"

namespace gpuprof::analysis::model {

// Cycles of its slowest warp.
struct Latency {
  // Issuing, and waiting for arithmetic and branches.
  double instructions = 0;
  double global_memory = 0;
  double shared_memory = 0;
  double barriers = 0;

  double all() const { return instructions + global_memory + shared_memory + barriers; }
};

// From the compiler's schedule if the code is known, and otherwise from guesses.
Latency latency_of(const Work& work, const events::Machine& machine);

}  // namespace gpuprof::analysis::model
