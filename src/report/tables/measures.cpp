// Every measure of each call path and region, for programs.

#include "report/tables/declaration.hpp"

namespace gpuprof::report {
namespace {

using analysis::OverRanks;
using analysis::TimesOverRanks;
using events::Region;
using events::RegionKind;
using profile::Measures;
using profile::Profile;

void add_source(Row& row, const std::string& prefix, const events::SourceLine& source) {
  row.add(prefix + "file", cell_if(source.line != 0, source.file))
      .add(prefix + "line", cell_if(source.line != 0, uint64_t{source.line}));
}

void add_region(Row& row, const Region& region, bool on_gpu) {
  const RegionKind kind = analysis::is_kernel(region, on_gpu) ? RegionKind::kernel : region.kind;
  row.add("name", region.name)
      .add("kind", std::string(events::kRegionKindNames.at(static_cast<size_t>(kind))))
      .add("on_gpu", on_gpu)
      .add("is_communication",
           on_gpu ? profile::is_communication_kernel(region) : profile::is_mpi_call(region))
      .add("is_throttled", region.is_throttled);
  add_source(row, "", region.source);
}

void add_measures(Row& row, const Profile& profile, const Measures& measures, const Region& region,
                  bool on_gpu) {
  const auto seconds = [&](bool has_value, auto ticks) { return cell_if(has_value, profile.seconds(ticks)); };
  const bool moves_data = on_gpu && region.kind != RegionKind::artificial &&
                          (!analysis::is_kernel(region, true) || profile::is_communication_kernel(region));
  const bool has_waits = !on_gpu && profile.causality && profile::is_mpi_call(region);
  row.add("calls", cell_if(!is_sampled(region), measures.calls))
      .add("inclusive_s", profile.seconds(measures.inclusive))
      .add("exclusive_s", profile.seconds(measures.exclusive))
      .add("shortest_s", seconds(!measures.duration.empty(), measures.duration.least))
      .add("longest_s", seconds(!measures.duration.empty(), measures.duration.greatest))
      .add("bytes", measures.bytes)
      .add("gpu_idle_s", seconds(!on_gpu, measures.gpu_idle))
      .add("late_sender_s", seconds(has_waits, measures.late_sender))
      .add("collective_wait_s", seconds(has_waits, measures.collective_wait))
      .add("launched", cell_if(on_gpu, measures.launch_delay.calls))
      .add("launch_delay_s", seconds(measures.launch_delay.calls > 0, measures.launch_delay.sum))
      .add("noticed", cell_if(on_gpu, measures.notice_delay.calls))
      .add("host_waited_s", seconds(measures.notice_delay.calls > 0, measures.host_waited))
      .add("notice_delay_s", seconds(measures.notice_delay.calls > 0, measures.notice_delay.sum))
      .add("serialised_s", seconds(on_gpu, measures.serialised))
      .add("overlapped_s", seconds(moves_data && analysis::overlap_of(measures), measures.overlapped));
  for (const auto& [name, spread] :
       {std::pair("blocks", measures.blocks), std::pair("threads", measures.threads_per_block),
        std::pair("registers", measures.registers)}) {
    row.add(std::string("min_") + name, cell_if(!spread.empty(), spread.least))
        .add(std::string("max_") + name, cell_if(!spread.empty(), spread.greatest));
  }
}

// What a path or a region means to the whole run, in ticks.
struct Impact {
  double critical = 0;
  double caused_wait = 0;
};

template <class KeyOf>
std::vector<Impact> impacts_of(const Profile& profile, size_t keys, KeyOf key_of) {
  std::vector<Impact> impacts(keys);
  if (!profile.causality) return impacts;
  for (profile::PathId path = profile::kRoot; path < profile.paths.size(); ++path)
    impacts[key_of(path)].critical += static_cast<double>(profile.causality->critical.in_path[path]);
  for (const profile::Cause& cause : profile.causality->causes)
    impacts[key_of(cause.path)].caused_wait += cause.ticks();
  return impacts;
}

void add_waits(Row& row, const Profile& profile, const Measures& measures, const Region& region) {
  row.add("late_receiver_s",
          cell_if(profile.causality && profile::is_mpi_call(region), profile.seconds(measures.late_receiver)))
      .add("other_wait_s", cell_if(profile.causality.has_value(), profile.seconds(measures.other_wait)));
}

void add_impact(Row& row, const Profile& profile, const Impact& impact) {
  row.add("critical_s", cell_if(profile.causality.has_value(), profile.seconds(impact.critical)))
      .add("caused_wait_s", cell_if(profile.causality.has_value(), profile.seconds(impact.caused_wait)));
}

void add_ranks(Row& row, const Profile& profile, const TimesOverRanks& both) {
  for (const auto& [name, times] : {std::pair<std::string, OverRanks>("inclusive", both.inclusive),
                                    std::pair<std::string, OverRanks>("exclusive", both.exclusive)}) {
    row.add(name + "_min_s", cell_if(times.ranks > 0, profile.seconds(times.least)))
        .add(name + "_mean_s", cell_if(times.ranks > 0, profile.seconds(times.mean())))
        .add(name + "_max_s", cell_if(times.ranks > 0, profile.seconds(times.greatest)))
        .add(name + "_max_rank", cell_if(times.greatest > 0, uint64_t{times.greatest_rank}));
  }
}

void add_counts(Row& row, const Profile& profile, const Measures& measures) {
  for (size_t i = 0; i < profile.counters.size(); ++i) {
    const profile::Count& count = item_at(measures.counts, i);
    row.add("inclusive:" + profile.counters[i], cell_if(i < measures.counts.size(), count.inclusive))
        .add("exclusive:" + profile.counters[i], cell_if(i < measures.counts.size(), count.exclusive));
  }
}

void add_path(Row& row, const RunTotals& run, profile::PathId id, const Measures& measures) {
  const profile::Path& path = run.profile.paths[id];
  row.add("id", uint64_t{id})
      .add("parent", cell_if(path.parent != profile::kRoot, uint64_t{path.parent}))
      .add("path", run.path_name(id));
  add_region(row, run.region_of(id), path.on_gpu);
  add_source(row, "launch_", path.launch_line);
  add_measures(row, run.profile, measures, run.region_of(id), path.on_gpu);
}

Table paths(const RunTotals& run) {
  std::vector<analysis::PathTotal> tree = run.paths;
  if (run.outside.exclusive + run.outside.gpu_idle > 0) tree.push_back({profile::kRoot, 0, run.outside});
  return table_of(std::move(tree), [&run, ranks = analysis::paths_over_ranks(run.profile, run.processes),
                                    impacts = impacts_of(run.profile, run.profile.paths.size(),
                                                         std::identity())](Row& row, const auto& total) {
    add_path(row, run, total.path, total.measures);
    add_ranks(row, run.profile, ranks[total.path]);
    add_counts(row, run.profile, total.measures);
    add_waits(row, run.profile, total.measures, run.region_of(total.path));
    add_impact(row, run.profile, impacts[total.path]);
    row.add("is_sampled", is_sampled(run.region_of(total.path)));
  });
}

Table regions(const RunTotals& run) {
  std::vector<analysis::RegionTotal> all = run.regions;
  std::erase_if(all, [&](const analysis::RegionTotal& total) { return run.is_outside(total); });
  const auto impacts = impacts_of(run.profile, 2 * run.profile.regions.size() + 1,
                                  [&](profile::PathId path) { return run.flattener.key_of(path); });
  return table_of(std::move(all), [&run, impacts,
                                   ranks = analysis::regions_over_ranks(run.profile, run.processes,
                                                                        run.flattener)](
                                      Row& row, const analysis::RegionTotal& total) {
    add_region(row, run.region(total.region), total.on_gpu);
    add_measures(row, run.profile, total.measures, run.region(total.region), total.on_gpu);
    add_ranks(row, run.profile, item_at(ranks, analysis::Flattener::key_of(total.region, total.on_gpu)));
    add_counts(row, run.profile, total.measures);
    row.add("paradigm",
            std::string(events::kParadigmNames.at(static_cast<size_t>(run.region(total.region).paradigm))));
    add_waits(row, run.profile, total.measures, run.region(total.region));
    add_impact(row, run.profile, item_at(impacts, analysis::Flattener::key_of(total.region, total.on_gpu)));
    row.add("is_sampled", is_sampled(run.region(total.region)));
  });
}

Table locations(const RunTotals& run) {
  return table_of_lists(
      run.profile.locations, &profile::LocationProfile::paths,
      [&](Row& row, uint64_t index, const profile::PathMeasures& each) {
        const profile::LocationProfile& location = item_at(run.profile.locations, index);
        run.add_process(row, location.process).add("location", index).add("location_name", location.name);
        add_path(row, run, each.path, each.measures);
        add_counts(row, run.profile, each.measures);
        add_waits(row, run.profile, each.measures, run.region_of(each.path));
      });
}

const Declared kMeasureTables = {{1, "paths", kInJson, nullptr, paths},
                                 {2, "regions", kInJson, nullptr, regions},
                                 {90, "locations", kOnRequest, nullptr, locations}};

}  // namespace
}  // namespace gpuprof::report
