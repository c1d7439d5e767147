#include "probes/ptx/flow_graph.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace gpuprof::ptx {
namespace {

using BlockSet = std::set<uint32_t>;

// Takes all that can be reached from `start` out of `open`, and appends it in postorder.
void search(const FlowGraph& graph, uint32_t start, BlockSet& open, std::vector<uint32_t>& order) {
  if (open.erase(start) == 0) return;
  for (std::vector<std::pair<uint32_t, size_t>> path = {{start, 0}}; !path.empty();) {
    const auto [block, next] = path.back();
    ++path.back().second;
    if (next == graph[block].size()) {
      order.push_back(block);
      path.pop_back();
    } else if (open.erase(graph[block][next]) > 0) {
      path.emplace_back(graph[block][next], 0);
    }
  }
}

// The strongly connected components among `blocks` that have a cycle, by Kosaraju's method.
std::vector<BlockSet> loops_among(BlockSet blocks, const FlowGraph& graph, const FlowGraph& reversed) {
  std::vector<uint32_t> order;
  for (BlockSet open = blocks; !open.empty();) search(graph, *open.begin(), open, order);
  std::vector<BlockSet> loops;
  for (; !order.empty(); order.pop_back()) {
    std::vector<uint32_t> members;
    search(reversed, order.back(), blocks, members);
    if (members.size() > 1 || (members.size() == 1 && std::ranges::count(graph[members[0]], members[0]) > 0))
      loops.emplace_back(members.begin(), members.end());
  }
  return loops;
}

class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }

  uint32_t find(uint32_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  // False if they were in one set.
  bool join(uint32_t a, uint32_t b) {
    a = find(a);
    b = find(b);
    parents_[a] = b;
    return a != b;
  }

 private:
  std::vector<uint32_t> parents_;
};

}  // namespace

std::vector<Nesting> nesting_of(const FlowGraph& graph) {
  FlowGraph reversed(graph.size());
  BlockSet all;
  for (uint32_t block = 0; block < graph.size(); ++block) {
    all.insert(block);
    for (const uint32_t next : graph[block]) {
      if (next != kExit) reversed[next].push_back(block);
    }
  }
  std::vector<Nesting> nesting(graph.size());
  for (std::vector<BlockSet> loops = loops_among(all, graph, reversed); !loops.empty();) {
    const BlockSet loop = std::move(loops.back());
    loops.pop_back();
    BlockSet inside;
    for (const uint32_t block : loop) {
      ++nesting[block].depth;
      nesting[block].is_header =
          !std::ranges::all_of(reversed[block], [&](uint32_t from) { return loop.contains(from); });
      if (!nesting[block].is_header) inside.insert(block);
    }
    for (BlockSet& inner : loops_among(inside, graph, reversed)) loops.push_back(std::move(inner));
  }
  return nesting;
}

// Knuth and Stevenson's method. The ends of blocks that an edge connects are one junction, and as many
// threads leave a junction as come to it. So the blocks of a spanning tree of the junctions need no counters.
Placement place_counters(const FlowGraph& graph, const std::vector<Nesting>& nesting) {
  const auto blocks = static_cast<uint32_t>(graph.size());
  DisjointSets ends(2 * graph.size());
  for (uint32_t block = 0; block < blocks; ++block) {
    for (const uint32_t next : graph[block]) ends.join(blocks + block, next == kExit ? 0 : next);
  }
  const auto start_of = [&](uint32_t block) { return ends.find(block); };
  const auto end_of = [&](uint32_t block) { return ends.find(blocks + block); };

  // The entry comes last, as its counter is a constant.
  std::vector<uint32_t> order(blocks);
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](uint32_t block) { return nesting[block].depth; });
  Placement placement;
  DisjointSets tree(2 * graph.size());
  std::vector<std::vector<uint32_t>> meeting(2 * graph.size());
  std::vector<BlockSet> unknown(2 * graph.size());
  for (const uint32_t block : order) {
    const bool is_derived = tree.join(start_of(block), end_of(block));
    if (!is_derived) placement.counted.push_back(block);
    if (start_of(block) == end_of(block)) continue;
    for (const uint32_t junction : {start_of(block), end_of(block)}) {
      meeting[junction].push_back(block);
      if (is_derived) unknown[junction].insert(block);
    }
  }

  for (uint32_t leaf = 0; leaf < unknown.size(); ++leaf) {
    for (uint32_t junction = leaf; unknown[junction].size() == 1;) {
      const uint32_t block = unknown[junction].extract(unknown[junction].begin()).value();
      const bool starts_here = start_of(block) == junction;
      Placement::Derivation& derivation = placement.derived.emplace_back(Placement::Derivation{block, {}});
      for (const uint32_t other : meeting[junction]) {
        if (other != block)
          derivation.parts.emplace_back(other, (start_of(other) == junction) == starts_here ? -1 : 1);
      }
      junction = starts_here ? end_of(block) : start_of(block);
      unknown[junction].erase(block);
    }
  }
  return placement;
}

}  // namespace gpuprof::ptx
