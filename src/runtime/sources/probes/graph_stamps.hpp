// The kernels of an executable graph have fixed slots, as looking up where to stamp would cost each a load.
// After each launch a kernel moves their stamps to the ring. Every function may throw cuda::Error.
#pragma once

#include <memory>
#include <mutex>

#include "cuda/twin_graphs.hpp"
#include "runtime/sources/probes/collector.hpp"

namespace gpuprof::runtime {

// Hands out one context's memory for such slots. Any thread may call it.
class GraphMemory {
 public:
  // From the start of the channel's memory.
  std::optional<Ring::Span> take(uint32_t bytes);
  // They are used again once the launch has ended.
  void give_back(std::vector<Ring::Span> spans, std::unique_ptr<cuda::LastLaunch> launch);

 private:
  void reclaim();

  std::mutex mutex_;
  Ring free_{Collector::kGraphBytes};
  std::vector<std::pair<std::vector<Ring::Span>, std::unique_ptr<cuda::LastLaunch>>> ending_;
};

// One graph's slots. They lie in pieces, as a node that is changed later may need a new one.
class GraphHome {
 public:
  GraphHome(GraphMemory& memory, const cuda::SideChannel& channel) : memory_(memory), channel_(channel) {}

  // So that the slots of a whole graph can lie in one piece.
  void expect(uint64_t bytes) { expected_bytes_ = std::min<uint64_t>(bytes, Collector::kGraphBytes / 2); }
  // Gives the slot an offset, and adds it to `graph`. False if there is no room.
  bool append(GraphSlots& graph, Slot slot);
  uint64_t address_of(const Slot& slot) const;

  // Around each launch. Stamps that have no place in the ring are dropped.
  void before_launch(void* stream, uint32_t stream_id, bool is_timed);
  void after_launch(void* stream, std::optional<Ring::Span> in_ring);
  // For when the graph is destroyed.
  void give_up();

 private:
  GraphMemory& memory_;
  const cuda::SideChannel& channel_;
  // Null until there are pieces.
  std::unique_ptr<cuda::LastLaunch> last_launch_;
  uint32_t expected_bytes_ = 0;
  // Offsets run through them in turn.
  std::vector<Ring::Span> pieces_;
  // A node that is then disabled would seem to have run.
  bool has_old_stamps_ = false;
};

}  // namespace gpuprof::runtime
