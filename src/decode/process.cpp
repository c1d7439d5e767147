#include "decode/process.hpp"

#include <utility>

#include "decode/host_regions.hpp"
#include "decode/unrecorded_mpi.hpp"
#include "decode/work_regions.hpp"

namespace gpuprof::decode {

static_assert(spool::Communicator::kSelfKey == events::CommunicatorDefinition::kSelfKey);

void Process::define_communicators() {
  for (const auto& [index, comm] : std::exchange(info.communicators, {}))
    communicator_ids[index] = tables.communicators.id_of(
        {false, comm.key, comm.parent_key, comm.name, comm.group, comm.other_group});
  for (const auto& [index, window] : std::exchange(info.windows, {}))
    window_ids[index] = {tables.windows.id_of({false, window.key, window.communicator, window.name}),
                         tables.strings.id_of(window.name)};
  for (const auto& [index, group] : std::exchange(info.rank_groups, {}))
    rank_group_ids[index] = tables.rank_groups.id_of(group.ranks);
}

events::RegionId Process::region_of_kernel(const std::string& mangled) {
  const auto labelled = labelled_kernels.find(mangled);
  return labelled != labelled_kernels.end() ? labelled->second : tables.regions.id_of(kernel_region(mangled));
}

Remarks Process::finish(const Tally& tally) {
  layout.host = info.process.host;
  layout.metadata = info.metadata;
  if (info.is_cut_short()) layout.metadata[events::kCutShortProperty] = "yes";
  if (info.sampling)
    layout.metadata.insert(
        {{events::kSamplingClockProperty, info.sampling->clock},
         {events::kSamplingPeriodProperty, std::to_string(info.sampling->period_nanoseconds)},
         {events::kSamplesProperty, std::to_string(tally.samples)},
         {events::kIncompleteSamplesProperty, std::to_string(tally.incomplete_samples)}});
  layout.realtime_offset = info.process.realtime_ns - clock.nanoseconds(info.first_ticks());
  streams.name_streams();
  for (const auto& [address, ticks] : info.throttled) {
    HostRegions regions(*this);
    regions.move_to(ticks);
    const events::RegionId id = regions.function_at(address).region.id;
    if (id != RegionStack::kHidden && std::ranges::count(tables.throttled, id) == 0)
      tables.throttled.push_back(id);
  }
  Remarks remarks = remarks_on(info, tally, tables.throttled.size());
  if (const auto gap = gap_of_unrecorded_mpi(info)) remarks.gaps.push_back({*gap});
  for (const std::string& problem : symboliser.problems()) remarks.notes.push_back({problem});
  return remarks;
}

}  // namespace gpuprof::decode
