#include "analysis/model/forecast.hpp"

#include <stdexcept>

#include "analysis/runs.hpp"
#include "analysis/totals.hpp"
#include "common/text.hpp"
#include "events/gpu_work.hpp"

namespace gpuprof::analysis::model {
namespace {

using profile::Measures;
using profile::Profile;

constexpr const char* kHowToCount = "gpuprof run --metrics model --replay 1 --kernels 3 -- PROGRAM";

// The times and geometry of the run that has the times, with the counts of all.
std::map<std::string, Measures> kernels_of(std::span<const Profile> runs) {
  const Profile& timed = run_with_times(runs);
  std::map<std::string, Measures> kernels;
  for (const RegionTotal& total : Flattener(timed).flatten(timed.locations)) {
    const events::Region& region = timed.regions[total.region];
    if (region.kind == events::RegionKind::kernel && total.measures.calls > 0)
      kernels[region.name].include(total.measures);
  }
  for (const Profile& run : runs) {
    if (&run == &timed) continue;
    for (const RegionTotal& total : Flattener(run).flatten(run.locations)) {
      const auto kernel = kernels.find(run.regions[total.region].name);
      if (kernel == kernels.end()) continue;
      for (const auto& [name, count] : total.measures.kernel_counts)
        kernel->second.kernel_counts[name].include(count);
    }
  }
  return kernels;
}

bool varies(const profile::Spread& spread) { return spread.least < spread.greatest; }

}  // namespace

void require_counts(std::span<const Profile> runs) {
  if (std::ranges::none_of(kernels_of(runs),
                           [](const auto& kernel) { return work_of(kernel.second).has_value(); }))
    throw std::runtime_error(
        std::string("no kernel has the counts that the model needs; record them with: ") + kHowToCount);
}

Forecast forecast(std::span<const Profile> runs, const events::Machine& machine, const WhatIf& what_if) {
  const Profile& timed = run_with_times(runs);
  Forecast result{machine.name, what_if.is_asked()};
  size_t uncounted = 0;
  size_t varying = 0;
  size_t too_large = 0;
  bool guesses_efficiency = false;
  for (const auto& [name, measures] : kernels_of(runs)) {
    const std::optional<Work> work = work_of(measures);
    if (!work || !residence_of(*work, machine)) {
      ++(work ? too_large : uncounted);
      continue;
    }
    varying += varies(measures.blocks) || varies(measures.threads_per_block) ? 1 : 0;
    guesses_efficiency |= what_if.change.coalesces && !work->load_efficiency;
    const Habits habits = habits_of(*work, machine);
    result.kernels.push_back(
        {name, measures.calls, timed.seconds(measures.inclusive) / static_cast<double>(measures.calls),
         estimate(*work, habits, machine).value(), roofline_seconds(*work, machine),
         paper_seconds(*work, machine),
         what_if.is_asked()
             ? estimate(changed(*work, what_if.change), habits, what_if.machine.value_or(machine))
             : std::nullopt});
  }
  std::ranges::stable_sort(result.kernels, std::greater(), [](const KernelForecast& kernel) {
    return kernel.measured_seconds * static_cast<double>(kernel.launches);
  });

  const auto note = [&](bool holds, const std::string& text) {
    if (holds) result.notes.push_back(text);
  };
  const std::string gpu = metadata_of(timed, events::kGpuName);
  note(!gpu.empty() && gpu != machine.name,
       "The run was on " + gpu + ", so the measured times are of another GPU.");
  note(was_counted(timed), "The measured times are of a counted run. Give a run without counters too.");
  note(uncounted > 0,
       "Left out for lack of counts: " + counted(uncounted, "kernel") + ". Use: " + kHowToCount);
  note(too_large > 0, "Left out, as a block does not fit this GPU: " + counted(too_large, "kernel") + ".");
  note(varying > 0, "Launched in several sizes, and taken at the mean of the counted ones: " +
                        counted(varying, "kernel") + ".");
  note(guesses_efficiency,
       "The bytes that accesses use were not counted, so a coalesced one is taken to need 128.");
  note(what_if.change.registers.has_value(), "Spills that fewer registers may cause are not foreseen.");
  note(what_if.machine.has_value(),
       "The caches are taken to hit as often on " + what_if.machine.value_or(machine).name + ".");
  return result;
}

}  // namespace gpuprof::analysis::model
