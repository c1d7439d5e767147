#include "report/measured_gains.hpp"

#include <fmt/format.h>

#include <cmath>

#include "analysis/kernels/libraries.hpp"
#include "analysis/runs.hpp"
#include "common/text.hpp"
#include "events/gpu_work.hpp"
#include "report/tables/declaration.hpp"

namespace gpuprof::report {
namespace {

// Of the run's length.
constexpr double kMinShare = 0.05;

// Otherwise its code or its input has changed, or the winner is built in. The tuner's clock adds some
// microseconds.
bool takes_as_long(const tune::KernelResult& tuned, double mean_seconds) {
  const double then = tuned.seconds / static_cast<double>(std::max<uint64_t>(tuned.launches, 1));
  return std::abs(mean_seconds - then) <= 0.2 * then + 5e-6;
}

void describe_gain(Row& row, const tune::KernelResult& kernel) {
  row.add("kernel", kernel.name)
      .add("speedup", kernel.gain.speedup)
      .add("low", kernel.gain.low)
      .add("high", kernel.gain.high)
      .add("change", joined(kernel.changes, " "));
}

}  // namespace

Table measured_gains(const profile::Profile& run, const tune::Tuning& tuning) {
  const RunTotals totals(run);
  const bool is_same_gpu = tuning.gpu == analysis::metadata_of(run, events::kGpuName);
  std::vector<tune::KernelResult> winners;
  bool has_untried = false;
  for (const auto& [index, on_gpu, measures] : totals.regions) {
    const events::Region& region = totals.region(index);
    if (!on_gpu || region.kind != events::RegionKind::kernel || measures.calls == 0) continue;
    const double seconds = totals.seconds(measures.inclusive);
    const auto tuned = std::ranges::find(tuning.kernels, region.name, &tune::KernelResult::name);
    if (is_same_gpu && tuned != tuning.kernels.end() &&
        takes_as_long(*tuned, seconds / static_cast<double>(measures.calls))) {
      if (tuned->winner) winners.push_back(*tuned);
    } else if (seconds >=
               kMinShare * totals.seconds(run.length) * static_cast<double>(run.processes.size())) {
      has_untried |=
          region.paradigm != events::Paradigm::nccl && analysis::library_of(region.name, {}).empty();
    }
  }
  Table table = table_of(winners, describe_gain).named("tuning");
  for (const tune::KernelResult& kernel : winners) {
    table.notes.push_back(fmt::format(
        "{}: gpuprof tune has measured a gain of {:.2f} times ({:.2f} to {:.2f}). {}", kernel.name,
        kernel.gain.speedup, kernel.gain.low, kernel.gain.high, joined(kernel.changes, " ")));
  }
  if (has_untried)
    table.remark =
        "To try other block shapes, constants and limits on registers, and measure what they gain, run: "
        "gpuprof tune -- COMMAND";
  return table;
}

}  // namespace gpuprof::report
