// Where in the ring one launch's kernels stamp.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "events/gpu_work.hpp"
#include "probes/abi/stamps.hpp"
#include "probes/buffers/ring.hpp"

namespace gpuprof::stamps {

struct Slot {
  // All that is known of the kernel before it runs.
  uint32_t name = 0;
  events::Extent grid{};
  events::Extent block{};
  uint32_t static_shared_bytes = 0;
  uint32_t dynamic_shared_bytes = 0;
  uint32_t registers = 0;
  // From the start of its launch's span.
  uint32_t offset = 0;

  // More for more warps, so that their atomics do not queue.
  uint32_t cells() const {
    constexpr uint64_t kWarpsPerCell = 256;
    constexpr uint64_t kMaxCells = 32;
    const uint64_t warps = std::min(grid.volume(), kWarpsPerCell * kMaxCells) * ((block.volume() + 31) / 32);
    return std::bit_floor(std::clamp<uint64_t>(warps / kWarpsPerCell, 1, kMaxCells));
  }
  uint32_t bytes() const {
    return events::kFirstCellOffset + (cells() - 1) * events::kCellStride + sizeof(uint64_t);
  }
  // With no address in it yet.
  events::ProbeArgument argument() const;
  // These are 0 until they are stamped.
  uint64_t start(std::span<const std::byte> launch) const;
  uint64_t end(std::span<const std::byte> launch) const;
};

struct GraphSlots {
  std::vector<Slot> slots;
  uint32_t bytes = 0;
  // Those that run. A node that was changed may have a slot that it no longer uses.
  uint64_t kernels = 0;
};

// A launch of a kernel or a graph whose stamps are yet to be read.
struct PendingLaunch {
  uint32_t stream = 0;
  uint32_t correlation = 0;
  // Every call from this one on began after the launch was in its stream.
  uint32_t first_later_call = 0;
  bool may_start_early = false;
  Ring::Span span{};
  Ring::Span blocks{};
  Slot kernel{};
  std::shared_ptr<const GraphSlots> graph{};

  std::span<const Slot> slots() const { return graph ? std::span(graph->slots) : std::span(&kernel, 1); }
};

}  // namespace gpuprof::stamps
