#pragma once

#include <map>
#include <tuple>

#include "decode/process_info.hpp"
#include "events/layout.hpp"

namespace gpuprof::decode {

// Adds streams, their contexts and GPUs, and the members of the copies' window to a layout as they turn up.
class StreamLocations {
 public:
  StreamLocations(const ProcessInfo& info, events::ProcessLayout& layout) : info_(info), layout_(layout) {}

  // Lanes above 0 hold work that overlaps earlier work of the stream.
  events::LocationLayout& lane_of(const events::GpuContext& context, uint32_t stream, uint32_t lane);
  events::LocationLayout& lane_of(const events::GpuWork& work, uint32_t lane);
  // A stream may get its name after its first work.
  void name_streams();
  // Returns its GPU's number.
  uint32_t add_context(const events::GpuContext& context);
  // The context as CUPTI described it, or as well as it is known otherwise.
  events::GpuContext context(uint32_t id, uint32_t device) const;
  // What belongs to a GPU and to no context goes with this one.
  events::GpuContext first_context(uint32_t device) const;
  uint32_t window_rank(events::LocationId location);

 private:
  const ProcessInfo& info_;
  events::ProcessLayout& layout_;
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, size_t> lanes_;
  std::map<events::LocationId, uint32_t> window_ranks_;
};

}  // namespace gpuprof::decode
