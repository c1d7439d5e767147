#include "follow/live_process.hpp"

#include "trace/conventions.hpp"
#include "trace/read/definition_reader.hpp"

namespace gpuprof::follow {
namespace {

constexpr events::GroupId kProcessGroup = 0;

}  // namespace

LiveProcess::LiveProcess() {
  definitions.ticks_per_second = 1'000'000'000;
  definitions.links_launches = true;
  definitions.groups[kProcessGroup] = {"Process", events::GroupKind::process};
}

profile::LocationIndex LiveProcess::add_location(events::Location location) {
  location.id = definitions.locations.size();
  definitions.locations.push_back(location);
  return folder.add_location(location);
}

events::GroupId LiveProcess::group_of(uint32_t context, uint32_t gpu_number) {
  const events::GroupId id = context + 1;
  definitions.groups.try_emplace(id, events::LocationGroup{.name = trace::name_of_context(context),
                                                           .kind = events::GroupKind::accelerator,
                                                           .creator = kProcessGroup,
                                                           .node = trace::name_of_gpu(gpu_number)});
  return id;
}

void LiveProcess::define_new_entries() {
  for (auto id = static_cast<uint32_t>(definitions.regions.size()); id < tables.regions.size(); ++id) {
    const trace::RegionDefinition& region = tables.regions[id];
    definitions.regions[id] = {region.name, region.mangled_name,
                               trace::kind_of_region(region.role, region.paradigm, region.source.file),
                               region.source, region.last_line};
  }
  for (auto id = static_cast<uint32_t>(definitions.source_lines.size()); id < tables.source_lines.size();
       ++id)
    definitions.source_lines[id] = tables.source_lines[id];
  for (auto id = static_cast<uint32_t>(definitions.metrics.size()); id < tables.metrics.size(); ++id) {
    events::Metric& metric = definitions.metrics[id];
    metric.is_per_region = trace::is_per_region(tables.metrics[id].occurrence);
    for (const trace::MetricMemberDefinition& member : tables.metrics[id].members)
      metric.members.push_back({member.name, trace::is_accumulated(member.mode)});
  }
}

}  // namespace gpuprof::follow
