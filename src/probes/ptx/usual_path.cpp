#include "probes/ptx/usual_path.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace gpuprof::ptx {
namespace {

// The threads of a block at most.
constexpr uint64_t kSmall = 1024;

bool reaches(const FlowGraph& graph, uint32_t from, uint32_t to) {
  std::set<uint32_t> seen = {from, kExit};
  for (std::vector<uint32_t> open = {from}; !open.empty();) {
    const uint32_t block = open.back();
    open.pop_back();
    if (block == kExit) continue;
    for (const uint32_t next : graph[block]) {
      if (next == to) return true;
      if (seen.insert(next).second) open.push_back(next);
    }
  }
  return false;
}

// A test against a small constant picks a few threads, as in a reduction. Any other is taken for a check of
// bounds, which nearly all pass.
bool picks_few(const std::vector<const Statement*>& instructions) {
  const std::string& guard = instructions.back()->guard;
  return std::ranges::any_of(instructions, [&](const Statement* statement) {
    return statement->operation() == "setp" && guard.ends_with(statement->tokens[1]) &&
           parse_unsigned(statement->tokens.back()).value_or(kSmall) < kSmall;
  });
}

}  // namespace

std::set<uint32_t> usual_path(const BasicBlocks& blocks, size_t most) {
  std::set<uint32_t> path;
  for (uint32_t block = 0; block != kExit;) {
    if (blocks.nesting[block].depth > 0 || path.size() == most) return {};
    path.insert(block);
    uint32_t longer = blocks.graph[block].front();
    uint32_t shorter = blocks.graph[block].back();
    if (longer == kExit || (longer != shorter && reaches(blocks.graph, shorter, longer)))
      std::swap(longer, shorter);
    block = longer != shorter && picks_few(blocks.instructions[block]) ? shorter : longer;
  }
  return path;
}

}  // namespace gpuprof::ptx
