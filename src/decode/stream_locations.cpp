#include "decode/stream_locations.hpp"

#include <fmt/format.h>

namespace gpuprof::decode {
namespace {

std::string ending_of(uint32_t lane) { return lane > 0 ? fmt::format(" overlap {}", lane) : ""; }

}  // namespace

events::GpuContext StreamLocations::context(uint32_t id, uint32_t device) const {
  const auto known = info_.contexts.find(id);
  return known != info_.contexts.end() ? known->second : events::GpuContext{id, device, UINT32_MAX};
}

uint32_t StreamLocations::add_context(const events::GpuContext& context) {
  const auto known = info_.gpus.find(context.device);
  const events::Gpu gpu =
      known != info_.gpus.end() ? known->second : events::Gpu{context.device, context.device, "", ""};
  layout_.gpus.try_emplace(context.device, gpu);
  layout_.gpu_of_context.try_emplace(context.id, context.device);
  return gpu.number;
}

events::GpuContext StreamLocations::first_context(uint32_t device) const {
  const auto first =
      std::ranges::find(info_.contexts, device, [](const auto& entry) { return entry.second.device; });
  return first != info_.contexts.end() ? first->second : context(UINT32_MAX - 1 - device, device);
}

events::LocationLayout& StreamLocations::lane_of(const events::GpuWork& work, uint32_t lane) {
  return lane_of(work.has_launch() ? context(work.context, work.device) : first_context(work.device),
                 work.stream, lane);
}

events::LocationLayout& StreamLocations::lane_of(const events::GpuContext& context, uint32_t stream,
                                                 uint32_t lane) {
  const auto [entry, is_new] = lanes_.try_emplace({context.id, stream, lane});
  if (!is_new) return layout_.locations[entry->second];
  const uint32_t gpu = add_context(context);
  const std::string name = stream == events::kManagedMemoryStream ? fmt::format("CUDA[{}:managed]", gpu)
                                                                  : fmt::format("CUDA[{}:{}]", gpu, stream);
  entry->second = layout_.add_location({.name = name + ending_of(lane),
                                        .kind = events::LocationKind::stream,
                                        .context = context.id,
                                        .is_null_stream = stream == context.null_stream});
  return layout_.locations[entry->second];
}

void StreamLocations::name_streams() {
  for (const auto& [key, index] : lanes_) {
    const auto& [context, stream, lane] = key;
    if (info_.stream_names.contains(stream))
      layout_.locations[index].name = info_.stream_names.at(stream) + ending_of(lane);
  }
}

uint32_t StreamLocations::window_rank(events::LocationId location) {
  const auto [entry, is_new] = window_ranks_.try_emplace(location, window_ranks_.size());
  if (is_new) layout_.window_members.push_back(location);
  return entry->second;
}

}  // namespace gpuprof::decode
