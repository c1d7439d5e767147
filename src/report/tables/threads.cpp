// OpenMP's regions, and who made each thread.

#include "analysis/threads.hpp"

#include "report/tables/declaration.hpp"

namespace gpuprof::report {
namespace {

using analysis::ParallelRegion;

Table openmp(const RunTotals& run) {
  std::vector<analysis::ThreadUse> uses;
  if (const auto use = analysis::thread_use(run.profile)) uses.push_back(*use);
  return table_of(
             std::move(uses),
             [](Row& row, const analysis::ThreadUse& use) {
               row.show({"threads", "Threads", readable_number, "Of the largest team"}, use.threads)
                   .show({"serial_s", "Serial", readable_seconds,
                          "The master's time outside parallel regions, MPI and CUDA; a mean over processes"},
                         use.serial_seconds)
                   .show({"parallel_s", "Parallel", readable_seconds, "In parallel regions"},
                         use.parallel_seconds)
                   .show({"efficiency", "Working", percent, "Of all threads' time"}, use.efficiency)
                   .show({"idle_share", "Idle", percent, "In serial code, or left out of a team"}, use.serial)
                   .show({"imbalance_share", "Imbalance", percent, "Waiting for each other at barriers"},
                         use.imbalance)
                   .show({"lock_share", "Locks", percent, "Getting locks"}, use.locks)
                   .show({"overhead_share", "Overhead", percent, "Starting and joining"}, use.overhead)
                   .name({"name", "Of"}, {"the whole run"});
             })
      .titled("OpenMP: what the threads' time goes into");
}

Table parallel_regions(const RunTotals& run) {
  return ranking_of(
             analysis::by_region(run.profile, analysis::parallel_regions(run.profile)),
             std::mem_fn(&ParallelRegion::length),
             [&](Row& row, const ParallelRegion& region) {
               const auto seconds = [&](auto ticks) { return run.mean_seconds(ticks, region.processes); };
               row.show({"time_s", "Time", readable_seconds, "From fork to join; a mean over processes"},
                        seconds(region.length))
                   .show({"forks", "Forks"}, region.forks)
                   .show({"threads", "Threads", with_figures<3>, "The mean size of its teams"},
                         region.threads())
                   .show({"work_s", "Work", readable_seconds,
                          "The mean thread's time outside barriers and locks"},
                         seconds(region.of_mean_thread(region.work)))
                   .show({"imbalance_s", "Imbalance", readable_seconds,
                          "The mean thread's waiting at barriers and for tasks"},
                         seconds(region.of_mean_thread(region.imbalance)))
                   .show({"locks_s", "Locks", readable_seconds, "The mean thread's time getting locks"},
                         seconds(region.of_mean_thread(region.locks)))
                   .show({"overhead_s", "Overhead", readable_seconds,
                          "The rest: starting and joining the threads"},
                         seconds(region.overhead()))
                   .name({"name", "Region"}, run.label(run.profile.paths[region.path].region));
             })
      .titled("OpenMP's parallel regions");
}

Table threads(const RunTotals& run) {
  struct Made {
    uint64_t process = 0;
    std::string name{};
    std::string creator{};
    std::string function{};
  };
  std::vector<Made> all;
  size_t first = 0;
  const std::vector<profile::LocationProfile>& locations = run.profile.locations;
  for (size_t index = 0; index < locations.size(); ++index) {
    const profile::LocationProfile& thread = locations[index];
    if (thread.process != locations[first].process) first = index;
    if (thread.creator)
      all.push_back(
          {thread.process, thread.name, item_at(locations, first + *thread.creator).name, thread.created_in});
  }
  return table_of(std::move(all),
                  [&](Row& row, const Made& made) {
                    run.add_process(row, made.process)
                        .show({"name", "Thread"}, made.name)
                        .show({"creator", "Made by"}, made.creator)
                        .name({"function", "In"}, {made.function});
                  })
      .titled("Threads");
}

const Declared kThreadTables = {{55, "openmp", kInBoth, "Threads", openmp},
                                {56, "parallel_regions", kInBoth, "Threads", parallel_regions},
                                {57, "threads", kInJson, "Threads", threads}};

}  // namespace
}  // namespace gpuprof::report
