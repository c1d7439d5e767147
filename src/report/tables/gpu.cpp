// Kernels, their thread blocks, copies, launches and idle time.

#include "analysis/block_loads.hpp"
#include "report/tables/declaration.hpp"

namespace gpuprof::report {
namespace {

using analysis::BlockLoad;
using analysis::PathTotal;
using analysis::RegionTotal;
using events::RegionKind;

std::vector<RegionTotal> gpu_regions(const RunTotals& run, auto is_wanted) {
  std::vector<RegionTotal> found;
  std::ranges::copy_if(run.regions, std::back_inserter(found), [&](const RegionTotal& total) {
    return total.on_gpu && is_wanted(run.region(total.region));
  });
  return found;
}

void show_spread(Row& row, Column column, const profile::Spread& spread) {
  row.show(std::move(column), cell_if(!spread.empty(), spread.greatest),
           spread.least < spread.greatest ? fmt::format("{}-{}", spread.least, spread.greatest) : "");
}

Table kernels(const RunTotals& run) {
  const auto found =
      gpu_regions(run, [](const events::Region& region) { return analysis::is_kernel(region, true); });
  events::Ticks all = 0;
  for (const RegionTotal& kernel : found) all += kernel.measures.inclusive;
  return table_of(found,
                  [&run, all](Row& row, const RegionTotal& kernel) {
                    const profile::Measures& measures = kernel.measures;
                    row.show({"total_s", "Total", readable_seconds}, run.seconds(measures.inclusive))
                        .show({"share", "Share", percent, "Of all kernels' time"},
                              cell_of(ratio(measures.inclusive, all)))
                        .show({"calls", "Calls"}, measures.calls)
                        .show({"mean_s", "Mean", readable_seconds},
                              run.mean_seconds(measures.inclusive, measures.calls))
                        .show({"shortest_s", "Min", readable_seconds}, run.seconds(measures.duration.least))
                        .show({"longest_s", "Max", readable_seconds},
                              run.seconds(measures.duration.greatest));
                    show_spread(row, {"max_blocks", "Blocks"}, measures.blocks);
                    show_spread(row, {"max_threads", "Threads", readable_number, "Of a block"},
                                measures.threads_per_block);
                    show_spread(row, {"max_registers", "Registers", readable_number, "Of a thread"},
                                measures.registers);
                    row.name({"name", "Kernel"}, run.label(kernel.region));
                  })
      .titled("Kernels by time");
}

Table blocks(const RunTotals& run) {
  return ranking_of(
             analysis::block_loads(run.profile), [](const BlockLoad& load) { return load.sums->span + 1; },
             [&](Row& row, const BlockLoad& given) {
               static const profile::BlockProfile none;
               const BlockLoad& load = given.sums != nullptr ? given : BlockLoad{.sums = &none, .busy = {0}};
               const auto [least, most] = std::ranges::minmax(load.busy);
               row.name({"kernel", "Kernel"}, run.label(load.sums->kernel))
                   .add("process", uint64_t{load.sums->process})
                   .add("launches", load.sums->launches)
                   .show({"blocks", "Blocks", with_decimals<0>}, load.blocks)
                   .show({"waves", "Waves", with_decimals<2>, "The blocks, over the most that ran at once"},
                         load.waves)
                   .add("span_s", load.seconds)
                   .add("mean_block_s", load.mean_block_seconds)
                   .add("longest_block_s", load.longest_block_seconds)
                   .show({"least_busy", "Least", percent}, least)
                   .show({"mean_busy", "Mean", percent}, load.mean_busy())
                   .show({"most_busy", "Most", percent}, most)
                   .show(
                       {"tail", "Tail", percent, "From when the first multiprocessor has run out of blocks"},
                       load.tail)
                   .add("idle_in_tail", load.idle_in_tail);
             })
      .titled("Thread blocks, and the share of its kernel's time for which a multiprocessor has any");
}

Table multiprocessors(const RunTotals& run) {
  std::vector<std::tuple<uint32_t, uint64_t, uint64_t, uint64_t, double>> all;
  for (const BlockLoad& load : analysis::block_loads(run.profile)) {
    for (size_t i = 0; i < load.busy.size(); ++i)
      all.emplace_back(load.sums->kernel, load.sums->process, i, item_at(load.sums->loads, i).blocks,
                       load.busy[i]);
  }
  return table_of(std::move(all), [&](Row& row, const auto& each) {
    const auto& [kernel, process, number, count, busy] = each;
    row.add("kernel", run.region(kernel).name)
        .add("process", process)
        .add("multiprocessor", number)
        .add("blocks", count)
        .add("busy", busy);
  });
}

bool moves_bytes(const events::Region& region) {
  return region.kind == RegionKind::copy || region.kind == RegionKind::memset;
}

Table copies(const RunTotals& run) {
  const auto found = gpu_regions(run, [](const events::Region& region) {
    return moves_bytes(region) || profile::is_communication_kernel(region);
  });
  Table table =
      table_of(found, [&](Row& row, const RegionTotal& total) {
        const profile::Measures& measures = total.measures;
        const bool has_bytes = moves_bytes(run.region(total.region));
        row.show({"total_s", "Total", readable_seconds}, run.seconds(measures.inclusive))
            .show({"calls", "Calls"}, measures.calls)
            .show({"bytes", "Bytes"}, cell_if(has_bytes, measures.bytes))
            .show({"gigabytes_per_second", "GB/s", with_decimals<2>},
                  cell_of(ratio(measures.bytes, has_bytes ? 1e9 * run.seconds(measures.inclusive) : 0)))
            .show({"overlap", "Overlap", percent}, cell_of(analysis::overlap_of(measures)))
            .name({"name", "Kind"}, run.label(total.region));
      }).titled("Copies, memsets and NCCL. Overlap is the share of their time in which a kernel computed.");
  events::Ticks serialised = 0;
  for (const RegionTotal& total : found) serialised += total.measures.serialised;
  if (serialised > 0)
    table.notes = {"  Overlap leaves out " + readable_seconds(run.seconds(serialised)) +
                   " in which kernels were serialised for counting."};
  return table;
}

Table launches(const RunTotals& run) {
  const auto gpu_time = [](const PathTotal& total) {
    return total.measures.launch_delay.calls + total.measures.notice_delay.calls > 0
               ? total.measures.inclusive + 1
               : 0;
  };
  return ranking_of(run.paths, gpu_time,
                    [&](Row& row, const PathTotal& total) {
                      const profile::Measures& measures = total.measures;
                      row.show({"gpu_s", "GPU time", readable_seconds}, run.seconds(measures.inclusive))
                          .show({"calls", "Calls"}, measures.calls)
                          .show({"host_waited_s", "Waited", readable_seconds},
                                cell_if(measures.notice_delay.calls > 0, run.seconds(measures.host_waited)))
                          .show({"to_start_s", "To start", readable_seconds},
                                run.mean_seconds(measures.launch_delay.sum, measures.launch_delay.calls))
                          .show({"to_notice_s", "To notice", readable_seconds},
                                run.mean_seconds(measures.notice_delay.sum, measures.notice_delay.calls));
                      run.name_path(row, "Work < callers", total.path);
                    })
      .titled(
          "GPU work by launching path: how long the host waited for it, and the mean delays from its launch "
          "to its start and from its end until the host noticed");
}

Table gpu_idle(const RunTotals& run) {
  events::Ticks busy = 0;
  events::Ticks idle = 0;
  for (const profile::Process& process : run.profile.processes) {
    for (const profile::GpuUse& gpu : process.gpus) busy += gpu.busy, idle += gpu.idle;
  }
  const auto idle_time = [](const PathTotal& total) { return total.measures.gpu_idle; };
  std::vector<PathTotal> blamed = {{profile::kRoot, 0, run.outside}};
  std::ranges::copy_if(run.paths, std::back_inserter(blamed), idle_time);
  return ranking_of(blamed, idle_time,
                    [&run, idle](Row& row, const PathTotal& total) {
                      row.show({"idle_s", "Idle", readable_seconds}, run.seconds(total.measures.gpu_idle))
                          .show({"share", "Share", percent, "Of all idle time"},
                                cell_of(ratio(total.measures.gpu_idle, idle)));
                      run.name_path(row, "Region < callers", total.path);
                    })
      .titled(fmt::format("GPU idle time, by what the host was doing: {} idle ({}) and {} busy",
                          readable_seconds(run.seconds(idle)), readable_share(ratio(idle, idle + busy)),
                          readable_seconds(run.seconds(busy))));
}

const Declared kGpuTables = {{20, "kernels", kInText, "Kernels", kernels},
                             {21, "blocks", kInBoth, "Load per SM", blocks},
                             {22, "multiprocessors", kInJson, nullptr, multiprocessors},
                             {40, "copies", kInText, "Copies", copies},
                             {41, "launches", kInText, "Call paths", launches},
                             {42, "gpu_idle", kInText, "Call paths", gpu_idle}};

}  // namespace
}  // namespace gpuprof::report
