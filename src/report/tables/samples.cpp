// What only samples of the host's stacks tell: the time of source lines, and where threads were blocked.
#include <algorithm>
#include <vector>

#include "analysis/source_lines.hpp"
#include "report/tables/declaration.hpp"

namespace gpuprof::report {
namespace {

Table host_lines(const RunTotals& run) {
  using profile::HostLine;
  const bool has_gpus =
      std::ranges::any_of(run.profile.processes, [](const auto& each) { return !each.gpus.empty(); });
  std::vector<HostLine> lines = analysis::host_lines(run.profile);
  std::ranges::stable_sort(lines, std::greater(), &HostLine::exclusive);
  return ranking_of(
             lines, [](const HostLine& line) { return line.exclusive + 1; },
             [&run, has_gpus](Row& row, const HostLine& line) {
               row.show({"exclusive_s", "Self", readable_seconds,
                         "With the libraries that it calls, and not blocked"},
                        run.seconds(line.exclusive))
                   .show({"inclusive_s", "Total", readable_seconds, "With all that it calls"},
                         run.seconds(line.inclusive))
                   .show({"blocked_s", "Blocked", readable_seconds, "In the libraries that it calls"},
                         run.seconds(line.blocked))
                   .show({"gpu_idle_s", has_gpus ? "GPU idle" : "", readable_seconds, "Blamed on it"},
                         run.seconds(line.gpu_idle))
                   .add("file", line.source.file)
                   .add("line", uint64_t{line.source.line})
                   .name({"function", "Line, function"},
                         {.name = run.region(line.region).name, .before = place_text(line.source) + "  "});
             })
      .titled("Source lines of the host, from samples");
}

Table blocked(const RunTotals& run) {
  struct Blocked {
    profile::PathId path = profile::kRoot;
    events::Ticks all = 0;
    events::Ticks of_main_threads = 0;
  };
  std::vector<Blocked> paths(run.profile.paths.size());
  std::vector<bool> has_main_thread(run.profile.processes.size());
  for (const profile::LocationProfile& location : run.profile.locations) {
    const bool is_main = !has_main_thread[location.process];
    has_main_thread[location.process] = true;
    for (const auto& [path, measures] : location.paths) {
      if (!events::is_blocked(run.region_of(path))) continue;
      const profile::PathId caller = run.profile.paths[path].parent;
      paths[caller].path = caller;
      paths[caller].all += measures.exclusive;
      paths[caller].of_main_threads += is_main ? measures.exclusive : 0;
    }
  }
  std::ranges::stable_sort(paths, std::greater(), &Blocked::all);
  return ranking_of(
             paths, std::mem_fn(&Blocked::all),
             [&run](Row& row, const Blocked& each) {
               row.show({"blocked_s", "Blocked", readable_seconds, "Summed over threads"},
                        run.seconds(each.all))
                   .show({"main_threads_s", "Main", readable_seconds, "The part of processes' first threads"},
                         run.seconds(each.of_main_threads))
                   .add("id", uint64_t{each.path});
               run.name_path(row, "Function < callers", each.path);
             })
      .titled("Where threads were blocked, outside CUDA, MPI, OpenMP and joins");
}

const Declared kSampleTables = {{14, "host_lines", kInBoth, "Call paths", host_lines},
                                {15, "blocked", kInBoth, "Call paths", blocked}};

}  // namespace
}  // namespace gpuprof::report
