// The critical path, waits and their causes. Only a whole trace has them.

#include "report/tables/waits.hpp"

#include "report/tables/declaration.hpp"

namespace gpuprof::report {
namespace {

using events::Ticks;
using profile::Causality;
using profile::PathId;

const Causality& causality_of(const RunTotals& run) {
  static const Causality none;
  return run.profile.causality ? *run.profile.causality : none;
}

void show_critical(Row& row, const RunTotals& run, Ticks ticks) {
  row.show({"critical_s", "Time", readable_seconds, "On the critical path"}, run.seconds(ticks))
      .show({"share", "Share", percent, "Of the critical path"},
            cell_of(ratio(ticks, causality_of(run).critical.length)));
}

Table bounds(const RunTotals& run) {
  std::vector<std::pair<size_t, Ticks>> all;
  if (run.profile.causality) {
    for (const Ticks ticks : analysis::bounds_of_run(run.profile)) all.emplace_back(all.size(), ticks);
  }
  std::ranges::stable_sort(all, std::greater(), &std::pair<size_t, Ticks>::second);
  return ranking_of(
             all, [](const auto& each) { return each.second; },
             [&](Row& row, const auto& each) {
               row.add("bound", kBoundNames.at(each.first).field);
               show_critical(row, run, each.second);
               row.name({"name", "Spent in"}, {.name = kBoundNames.at(each.first).label, .is_plain = true});
             })
      .titled(
          "What bounds the run. Its critical path is the chain of work that never waits and ends with it.");
}

Table critical_path(const RunTotals& run) {
  std::vector<Ticks> in_path = analysis::critical_without_recursion(run.profile);
  std::vector<PathId> paths(in_path.size());
  for (PathId path = 0; path < paths.size(); ++path) paths[path] = path;
  std::ranges::stable_sort(paths, std::greater(), [&](PathId path) { return in_path[path]; });
  // The rows are made later.
  const auto ticks = [in_path = std::move(in_path)](PathId path) { return in_path[path]; };
  return ranking_of(paths, ticks,
                    [&run, ticks, bounds = analysis::bounds_of_paths(run.profile)](Row& row, PathId path) {
                      show_critical(row, run, ticks(path));
                      row.add("id", uint64_t{path})
                          .add("on_gpu", run.profile.paths[path].on_gpu)
                          .add("bound", kBoundNames.at(static_cast<size_t>(bounds[path])).field);
                      run.name_path(row, "Region < callers", path);
                      if (run.profile.paths[path].on_gpu) row.label.before = "[GPU] ";
                    })
      .titled("The critical path, by call path");
}

Table waits(const RunTotals& run) {
  Table table = ranking_of(causality_of(run).waits, std::mem_fn(&profile::PathWait::ticks),
                           [&](Row& row, const profile::PathWait& wait) {
                             const flows::WaitName& name =
                                 flows::kWaitNames.at(static_cast<size_t>(wait.kind));
                             row.show({"wait_s", "Waited", readable_seconds}, run.seconds(wait.ticks))
                                 .show({"waits", "Times"}, wait.count)
                                 .show({"kind", "Kind"}, std::string(name.field), std::string(name.label))
                                 .add("id", uint64_t{wait.path});
                             run.name_path(row, "Call or work < callers", wait.path);
                           })
                    .titled("Waits, summed over threads and streams");
  if (!run.profile.causality)
    table.remark = "Waits, their causes and the critical path need a whole trace, and are not in a profile.";
  return table;
}

Table causes(const RunTotals& run) {
  double all = 0;
  for (const profile::Cause& cause : causality_of(run).causes) all += cause.ticks();
  return ranking_of(
             causality_of(run).causes, std::mem_fn(&profile::Cause::ticks),
             [&run, all](Row& row, const profile::Cause& cause) {
               row.show({"caused_wait_s", "Caused", readable_seconds, "How long ranks waited because of it"},
                        run.seconds(cause.ticks()))
                   .show({"share", "Share", percent, "Of all waiting for ranks"},
                         cell_of(ratio(cause.ticks(), all)))
                   .show({"indirect_s", "Passed on", readable_seconds,
                          "The part in which ranks waited for those that it held up"},
                         run.seconds(cause.indirect));
               run.add_process(row, cause.process).add("id", uint64_t{cause.path});
               run.name_path(row, "Region < callers", cause.path);
             })
      .titled("What made ranks wait: the work that a late rank did, and those who waited for it did not");
}

const Declared kWaitTables = {{8, "bounds", kInBoth, "Critical path", bounds},
                              {9, "critical_path", kInBoth, "Critical path", critical_path},
                              {50, "waits", kInBoth, "Critical path", waits},
                              {63, "causes", kInBoth, "Ranks", causes}};

}  // namespace
}  // namespace gpuprof::report
