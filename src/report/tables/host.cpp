// Call paths, flat profiles and users' counters, as people get them.

#include "report/tables/declaration.hpp"

namespace gpuprof::report {
namespace {

using analysis::PathTotal;
using analysis::RegionTotal;

constexpr const char* kSelfHelp = "Without the regions inside it";
constexpr const char* kTotalHelp = "From entering it to leaving it";

void show_calls(Row& row, uint64_t calls, const events::Region& region) {
  row.show({"calls", "Calls"},
           cell_if(calls > 0 || (region.name != analysis::kOutsideRegions && !is_sampled(region)), calls))
      .mark_if(region.is_throttled, ">=",
               "  >= is a lower bound: the calls that were not recorded count as the caller's own time.");
}

Table call_tree(const RunTotals& run) {
  // The time outside every region has its place among the outermost paths.
  const size_t place =
      std::ranges::find_if(run.paths,
                           [&](const PathTotal& total) {
                             return total.depth == 0 && total.measures.inclusive < run.outside.inclusive;
                           }) -
      run.paths.begin();
  return Table{
      run.paths.size() + (run.outside.inclusive > 0 ? 1 : 0),
      [&run, place, outside = PathTotal{profile::kRoot, 0, run.outside}](size_t index) {
        const auto& [id, depth, measures] =
            index == place ? outside : item_at(run.paths, index - (index > place ? 1 : 0));
        Row row;
        row.show({"inclusive_s", "Total", readable_seconds, kTotalHelp}, run.seconds(measures.inclusive))
            .show({"exclusive_s", "Self", readable_seconds, kSelfHelp}, run.seconds(measures.exclusive));
        show_calls(row, measures.calls, run.region_of(id));
        for (size_t i = 0; i < run.profile.counters.size(); ++i)
          row.show({"inclusive:" + run.profile.counters[i], run.profile.counters[i], with_decimals<0>},
                   cell_if(i < measures.counts.size(), item_at(measures.counts, i).inclusive));
        const profile::Path& path = run.profile.paths[id];
        Label label =
            id == profile::kRoot ? Label{run.region_of(id).name} : run.label(path.region, path.on_gpu);
        label.depth = depth;
        if (path.launch_line.line != 0) label.detail = "from " + place_text(path.launch_line);
        if (measures.bytes > 0)
          label.detail = readable_bytes(measures.bytes) + (label.detail.empty() ? "" : "  ") + label.detail;
        row.add("depth", uint64_t{depth}).name({"name", "Path"}, std::move(label));
        return row;
      }}
      .titled(
          "Call paths, summed over threads. A GPU line's time is the GPU's, and not part of its caller's.");
}

Table host_profile(const RunTotals& run) {
  // A pool of idle threads would bury the rest, so blocked time has a table of its own.
  const auto own_time = [&](const RegionTotal& total) {
    return total.on_gpu || is_blocked(run.region(total.region)) ? 0 : total.measures.exclusive;
  };
  events::Ticks all = 0;
  for (const RegionTotal& total : run.regions) all += own_time(total);
  return ranking_of(run.regions, own_time,
                    [&run, all](Row& row, const RegionTotal& total) {
                      const profile::Measures& measures = total.measures;
                      row.show({"exclusive_s", "Self", readable_seconds, kSelfHelp},
                               run.seconds(measures.exclusive))
                          .show({"share", "Share", percent, "Of all rows' own time"},
                                cell_of(ratio(measures.exclusive, all)))
                          .show({"inclusive_s", "Total", readable_seconds, kTotalHelp},
                                run.seconds(measures.inclusive));
                      show_calls(row, measures.calls, run.region(total.region));
                      row.show({"mean_s", "Mean", readable_seconds},
                               run.mean_seconds(measures.inclusive, measures.calls))
                          .name({"name", "Region"}, run.label(total.region));
                    })
      .titled("Flat profile of the host");
}

Table counter_profiles(const RunTotals& run) {
  struct Counted {
    size_t counter;
    Label label;
    profile::Count count;
  };
  std::vector<Counted> all;
  std::vector<double> sums(run.profile.counters.size() + 1);
  for (const RegionTotal& total : run.regions) {
    for (size_t i = 0; i < std::min(total.measures.counts.size(), run.profile.counters.size()); ++i) {
      all.push_back({i, run.label(total.region, total.on_gpu), total.measures.counts[i]});
      sums[i] += total.measures.counts[i].exclusive;
    }
  }
  std::erase_if(all, [](const Counted& each) { return !(each.count.exclusive > 0); });
  std::ranges::stable_sort(
      all, {}, [](const Counted& each) { return std::pair(each.counter, -each.count.exclusive); });
  return ranking_of(
      all, [](const Counted&) { return 1; },
      [&run, sums](Row& row, const Counted& each) {
        const std::string& counter = item_at(run.profile.counters, each.counter);
        row.title = "Flat profile of " + counter;
        row.add("counter", counter)
            .show({"exclusive", "Self", with_decimals<0>, kSelfHelp}, each.count.exclusive)
            .show({"inclusive", "Total", with_decimals<0>, kTotalHelp}, each.count.inclusive)
            .show({"share", "Share", percent}, cell_of(ratio(each.count.exclusive, sums[each.counter])))
            .name({"name", "Region"}, each.label);
      });
}

Table values(const RunTotals& run) {
  const auto totals = analysis::value_totals(run.profile.locations);
  using Value = std::pair<std::string, profile::Statistics>;
  return table_of(std::vector<Value>(totals.begin(), totals.end()),
                  [](Row& row, const Value& value) {
                    row.name({"name", "Name"}, {value.first})
                        .show({"samples", "Samples"}, value.second.count)
                        .show({"mean", "Mean", readable_number, "Over samples, and not over time"},
                              value.second.mean)
                        .show({"min", "Min"}, value.second.least)
                        .show({"max", "Max"}, value.second.greatest)
                        .show({"std_dev", "Std dev"}, value.second.standard_deviation());
                  })
      .titled("User counters and tracks");
}

const Declared kHostTables = {{10, "call_tree", kInText, nullptr, call_tree},
                              {11, "host_profile", kInText, "Call paths", host_profile},
                              {12, "counter_profiles", kInText, "Call paths", counter_profiles},
                              {13, "values", kInBoth, "Values", values}};

}  // namespace
}  // namespace gpuprof::report
