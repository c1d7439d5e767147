// The probes of gpuprof's own quantities.
#pragma once

#include <memory>

#include "probes/ptx/basic_blocks.hpp"
#include "probes/ptx/counters.hpp"
#include "probes/ptx/operands.hpp"

namespace gpuprof::ptx {

// What the probes of one counting twin share.
struct CountingSite {
  const Module& module;
  const BasicBlocks& blocks;
  const Operands& operands;
  Counters& counters;

  // Where the function begins.
  SourceLine first_line() const {
    return blocks.size() > 1 ? module.line_of(*blocks.instructions[1].front()) : SourceLine();
  }
};

// The threads of each basic block, and so their instructions, operations and bytes. `is_alone` says that no
// other probe counts something on every path.
std::unique_ptr<Probe> thread_probe(const CountingSite& site, bool is_alone);
// The warps of each basic block, and the branches at which they split.
std::unique_ptr<Probe> warp_probe(const CountingSite& site);
// The sectors of global memory and the passes through shared memory that each access takes.
std::unique_ptr<Probe> address_probe(const CountingSite& site);

}  // namespace gpuprof::ptx
