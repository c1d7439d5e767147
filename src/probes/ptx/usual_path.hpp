// A guess at the way that most threads take through a kernel. A wrong one only costs time.
#pragma once

#include "probes/ptx/basic_blocks.hpp"

namespace gpuprof::ptx {

// Its blocks, from the entry to an exit. Empty if it would enter a loop, or have more than `most` blocks.
std::set<uint32_t> usual_path(const BasicBlocks& blocks, size_t most);

}  // namespace gpuprof::ptx
