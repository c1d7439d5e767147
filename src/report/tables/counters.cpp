// What was counted for kernels and their source lines, and energy.

#include "analysis/counter_kinds.hpp"
#include "analysis/source_lines.hpp"
#include "report/tables/declaration.hpp"
#include "report/tables/short_names.hpp"

namespace gpuprof::report {
namespace {

using analysis::RegionTotal;

// Each group's title has the kernel's name.
constexpr size_t kMaxNameInTitle = 160;

Table kernel_counters(const RunTotals& run) {
  std::vector<std::tuple<uint32_t, uint64_t, std::string, profile::KernelCount, analysis::CounterKind>> all;
  std::vector<size_t> by_group;
  std::map<std::string, size_t> widths;
  for (const RegionTotal& total : run.regions) {
    for (const auto& [name, count] : total.measures.kernel_counts) {
      by_group.push_back(all.size());
      all.emplace_back(total.region, total.measures.calls, name, count, analysis::kind_of_counter(name));
      widths[printable(run.region(total.region).name)] = kMaxNameInTitle;
    }
    std::ranges::stable_sort(std::span(by_group).last(total.measures.kernel_counts.size()), {},
                             [&](size_t i) { return std::get<analysis::CounterKind>(all[i]).group; });
  }
  Table table = table_of(std::move(all), [&run, names = short_names(widths)](Row& row, const auto& each) {
    const auto& [kernel, calls, name, count, kind] = each;
    const std::string group(analysis::kCounterGroups.at(kind.group));
    const double total = count.mean() * static_cast<double>(calls);
    row.subject = run.region(kernel).name;
    if (const auto found = names.find(printable(row.subject)); found != names.end())
      row.title = "Counters of " + found->second + ": " + group;
    row.add("kernel", row.subject)
        .name({"counter", "Counter"}, {.name = name, .is_plain = true})
        .add("launches", calls)
        .add("launches_counted", count.values.count)
        .add("counted_s", run.seconds(count.ticks))
        .add("sum", cell_if(count.is_additive, count.sum))
        .show({"total", "Total", readable_number, "Of all launches"}, cell_if(count.is_additive, total),
              count.is_additive ? readable_quantity(total, kind.unit) : "")
        .mark_if(count.is_additive && count.values.count < calls, "~",
                 "~ is pieced together: the mean of the launches that had this counter, times all launches.")
        .show({"mean", "Mean", readable_number, "Of one launch"}, count.mean(),
              readable_quantity(count.mean(), kind.unit))
        .add("min", count.values.least)
        .add("max", count.values.greatest)
        .show({"share_counted", "Launches", percent, "Those that had this counter"},
              cell_of(ratio(count.values.count, calls)), fmt::format("{} of {}", count.values.count, calls))
        .add("unit", cell_if(!kind.unit.empty(), kind.unit))
        .add("group", group);
  });
  table.ranking = std::move(by_group);
  table.max_ranked = SIZE_MAX;
  if (!run.profile.lines.empty())
    table.remark = fmt::format("Kernels with counts by source line, which --kernel NAME shows: {}",
                               analysis::kernel_lines(run.profile).size());
  return table;
}

Table lines(const RunTotals& run) {
  std::vector<std::pair<uint32_t, analysis::LineMeasures>> found;
  analysis::LineMeasures all;
  for (const analysis::KernelLines& kernel : analysis::kernel_lines(run.profile)) {
    all.counts.insert(kernel.total.counts.begin(), kernel.total.counts.end());
    for (const analysis::LineMeasures& line : kernel.lines) found.emplace_back(kernel.region, line);
  }
  return table_of(std::move(found), [&run, all](Row& row, const auto& each) {
    const auto& [kernel, line] = each;
    row.add("kernel", run.region(kernel).name)
        .add("file", cell_if(line.source.line != 0, line.source.file))
        .add("line", cell_if(line.source.line != 0, uint64_t{line.source.line}))
        .add("activity_factor", cell_of(line.activity_factor()))
        .add("branch_divergence", cell_of(line.branch_divergence()))
        .add("memory_efficiency", cell_of(line.memory_efficiency()))
        .add("bank_conflicts",
             cell_if(all.counts.contains("ideal_shared_wavefronts"), line.bank_conflicts()));
    for (const auto& [name, total] : all.counts) row.add("count:" + name, line.count(name));
  });
}

Table energy(const RunTotals& run) {
  const auto joules = [](const RegionTotal& total) {
    return total.measures.energy.ticks > 0 ? 1 + total.measures.energy.joules : 0;
  };
  return ranking_of(run.regions, joules,
                    [&](Row& row, const RegionTotal& total) {
                      const profile::Measures& measures = total.measures;
                      const bool is_short = analysis::is_too_short_for_sensor(run.profile, measures);
                      row.name({"name", "Phase or kernel"}, run.label(total.region, total.on_gpu))
                          .add("on_gpu", total.on_gpu)
                          .show({"calls", "Calls"}, measures.calls)
                          .show({"joules", "Joules", with_figures<4>}, measures.energy.joules)
                          .mark_if(is_short, "~",
                                   "~ is too short for the sensor, which changes ten times a second: it has "
                                   "its time's share of what was used around it.")
                          .add("measured_s", run.seconds(measures.energy.ticks))
                          .add("too_short", is_short)
                          .show({"watts", "Watts", with_decimals<0>},
                                cell_of(ratio(measures.energy.joules, run.seconds(measures.energy.ticks))))
                          .show({"mean_s", "Mean", readable_seconds, "The time of one call"},
                                run.mean_seconds(measures.inclusive, measures.calls));
                    })
      .titled("Energy of the whole GPU");
}

const Declared kCounterTables = {{30, "kernel_counters", kInBoth, "Kernels", kernel_counters},
                                 {31, "lines", kInJson, nullptr, lines},
                                 {32, "energy", kInBoth, "Kernels", energy}};

}  // namespace
}  // namespace gpuprof::report
