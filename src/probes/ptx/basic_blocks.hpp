#pragma once

#include "probes/ptx/flow_graph.hpp"
#include "probes/ptx/twin.hpp"

namespace gpuprof::ptx {

// Whether it ends a basic block.
bool jumps(const Statement& statement);

// Those of a twin that can be reached. The first is the entry, and has no instructions.
struct BasicBlocks {
  // Throws std::runtime_error for a branch whose target is unknown.
  explicit BasicBlocks(const Twin& twin);

  size_t size() const { return graph.size(); }
  void at_start(Twin& twin, size_t block, Twin::Code code) const;

  std::vector<std::vector<const Statement*>> instructions;
  FlowGraph graph;
  std::vector<Nesting> nesting;
};

}  // namespace gpuprof::ptx
