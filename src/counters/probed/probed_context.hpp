// One context's twins, the areas that they count in, and the way of the counts to the host.
#pragma once

#include <thread>

#include "counters/probed/counting_twins.hpp"

namespace gpuprof::counters {

// Pieces of memory in powers of two. None goes back to the driver.
class Pool {
 public:
  using Memory = cuda::CountChannel::Memory;

  Pool(size_t chunk_bytes, std::function<Memory(size_t)> allocate);
  // It is free again once nobody holds it.
  std::shared_ptr<const Memory> take(size_t bytes);

 private:
  const size_t chunk_bytes_;
  const std::function<Memory(size_t)> allocate_;
  std::mutex mutex_;
  std::map<size_t, std::vector<Memory>> free_;
  Memory rest_;
  size_t rest_bytes_;
};

class ProbedContext;

// It is all zeros when it is new, and must have been collected before it goes.
struct Area {
  ProbedContext& context;
  const CountingTwin& twin;
  uint32_t cells = 0;
  uint32_t cell_bytes = 0;
  std::shared_ptr<const Pool::Memory> memory{};

  events::ProbeArgument argument() const {
    return events::CountArgument{memory->on_gpu, cells - 1, cell_bytes}.as_parameter();
  }
};

// An area's sums, which may still be on their way.
struct Collection {
  std::shared_ptr<const Area> area;
  std::shared_ptr<const Pool::Memory> memory;

  std::span<events::CollectedWord> words() const {
    return {reinterpret_cast<events::CollectedWord*>(memory->on_host), area->twin.words};
  }
  bool has_arrived() const;
};

// It is made for the current context, which must be current in every call, and it must never be destroyed.
class ProbedContext {
 public:
  explicit ProbedContext(uint32_t id);

  uint32_t id() const { return id_; }
  cuda::Context handle() const { return handle_; }
  CountingTwins& twins() { return twins_; }

  std::shared_ptr<const Area> new_area(const CountingTwin& twin);
  // For one launch, and its collection in the same stream. This thread's next launch there follows both, and
  // so can have the same area.
  std::shared_ptr<const Area> area_in_stream(const CountingTwin& twin, uint32_t stream);
  // In `stream`, or with null in one of the context's own, for which wait() waits.
  std::vector<Collection> collect(void* stream, std::span<const std::shared_ptr<const Area>> areas);
  void wait() const { channel_.wait(); }

 private:
  const uint32_t id_;
  const cuda::Context handle_ = cuda::current_context();
  const cuda::CountChannel channel_;
  CountingTwins twins_{channel_};
  Pool on_gpu_;
  Pool on_host_;
  std::mutex mutex_;
  std::map<std::tuple<const CountingTwin*, uint32_t, std::thread::id>, std::weak_ptr<const Area>> in_streams_;
};

}  // namespace gpuprof::counters
