// Control-flow graphs: their loops, and the fewest blocks from whose counts the others' follow.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace gpuprof::ptx {

// The successors of each block. Block 0 is the entry, which is no successor, and all can be reached from it.
using FlowGraph = std::vector<std::vector<uint32_t>>;
// The successor of a block that leaves the function.
inline constexpr uint32_t kExit = UINT32_MAX;

struct Nesting {
  // With 0, a thread runs the block once at most.
  uint32_t depth = 0;
  // Its innermost loop is entered here.
  bool is_header = false;
};

// Loops with several entries are found too.
std::vector<Nesting> nesting_of(const FlowGraph& graph);

struct Placement {
  struct Derivation {
    uint32_t block;
    // Blocks that are counted or derived earlier, each with 1 or -1.
    std::vector<std::pair<uint32_t, int>> parts;
  };

  std::vector<uint32_t> counted;
  std::vector<Derivation> derived;
};

// It holds for threads that have left the function. Counters keep out of deep loops where they can.
Placement place_counters(const FlowGraph& graph, const std::vector<Nesting>& nesting);

}  // namespace gpuprof::ptx
