// Matches NCCL's operations across ranks. A kernel waits until the others that take part have begun, and only
// then moves data.
#pragma once

#include <mutex>

#include "analysis/flows/graph.hpp"
#include "events/event.hpp"

namespace gpuprof::flows {

class NcclEdges {
 public:
  NcclEdges(const events::Definitions& definitions, Graph& graph)
      : definitions_(definitions), graph_(graph), parts_(graph.scratch(), kSorterBytes) {}

  // Any thread may call these two. A process is known by its first location.
  void add_operation(uint32_t process, events::RegionId call, events::Attributes attributes);
  void add_kernel(uint32_t process, uint64_t correlation, uint32_t location, Ticks start, Ticks end,
                  bool is_kept);

  void finish();

 private:
  static constexpr size_t kSorterBytes = size_t{2} << 20U;

  // A kernel or an operation, and then an operation with its kernel.
  struct Part {
    uint32_t process = 0;
    uint64_t correlation = 0;
    uint64_t operation = 0;
    events::RegionId call = 0;
    uint32_t communicator = 0;
    uint32_t location = 0;
    Ticks start = 0;
    Ticks end = 0;
    bool is_kept = false;
    // Of the kernel's time. One kernel carries out a whole group.
    double share = 1;

    auto key() const { return std::tuple(process, correlation, operation); }
  };
  struct Member : Part {
    auto key() const { return std::pair(operation, start); }
  };

  void add_members(std::span<const Member> members, Graph::Log& log);

  const events::Definitions& definitions_;
  Graph& graph_;
  std::mutex mutex_;
  ExternalSorter<Part> parts_;
};

}  // namespace gpuprof::flows
