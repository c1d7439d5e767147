#include "analysis/model/forecast.hpp"

#include <stdexcept>

#include "analysis/model/baselines.hpp"
#include "analysis/model/changes.hpp"
#include "analysis/runs.hpp"
#include "common/text.hpp"
#include "events/gpu_work.hpp"

namespace gpuprof::analysis::model {
namespace {

constexpr const char* kHowToCount = "gpuprof run --metrics model --replay 1 --kernels 3 -- PROGRAM";

Work changed(Work work, const WhatIf& what_if) {
  if (what_if.coalesces) coalesce(work);
  if (what_if.threads_per_block) resize_blocks(work, *what_if.threads_per_block);
  work.registers = what_if.registers.value_or(work.registers);
  work.forced_occupancy = what_if.occupancy;
  return work;
}

}  // namespace

void require_counts(std::span<const profile::Profile> runs) {
  for (const MeasuredKernel& kernel : measure_kernels(runs).kernels) {
    if (std::ranges::any_of(kernel.geometries,
                            [](const Launches& launches) { return launches.count("instructions") > 0; }))
      return;
  }
  throw std::runtime_error(std::string("no kernel has the counts that the model needs; record them with: ") +
                           kHowToCount);
}

Forecast forecast(std::span<const profile::Profile> runs, const events::Machine& machine,
                  const WhatIf& what_if) {
  const profile::Profile& timed = run_with_times(runs);
  const MeasuredKernels measured = measure_kernels(runs);
  Forecast result{machine.name, what_if.is_asked(), {}, measured.notes};
  size_t uncounted = 0;
  size_t uncounted_geometries = 0;
  size_t too_large = 0;
  size_t without_code = 0;
  bool guesses_efficiency = false;
  for (const MeasuredKernel& kernel : measured.kernels) {
    size_t left_out = 0;
    for (const Launches& launches : kernel.geometries) {
      const std::optional<Work> work = work_of(kernel, launches, machine);
      const std::optional<Estimate> as_it_ran = work ? estimate(*work, machine) : std::nullopt;
      if (!work || !as_it_ran) {
        ++(work ? too_large : left_out);
        continue;
      }
      guesses_efficiency |= what_if.coalesces && !work->load_efficiency && !kernel.code;
      result.kernels.push_back(
          {kernel.name, kernel.library, launches.group.geometry, launches.group.calls, launches.seconds,
           *as_it_ran, confidence_in(*as_it_ran, *work, launches, machine), roofline_seconds(*work, machine),
           paper_seconds(*work, machine),
           what_if.is_asked() ? estimate(changed(*work, what_if), what_if.machine.value_or(machine))
                              : std::nullopt});
    }
    const bool is_counted = left_out < kernel.geometries.size();
    uncounted += is_counted ? 0 : 1;
    uncounted_geometries += is_counted ? left_out : 0;
    without_code += is_counted && !kernel.code ? 1 : 0;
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
  note(uncounted_geometries > 0, "Left out, as no launch of that size was counted: " +
                                     counted(uncounted_geometries, "further size") + " of counted kernels.");
  note(too_large > 0, "Left out, as a block does not fit this GPU: " + counted(too_large, "kernel") + ".");
  note(without_code > 0,
       "How instructions wait for each other is guessed for " + counted(without_code, "kernel") +
           ". To read it from their code, add: gpuprof run --metrics lines --kernels 3 -- PROGRAM");
  note(guesses_efficiency,
       "The bytes that accesses use were not counted, so a coalesced one is taken to need 128.");
  note(what_if.registers.has_value(), "Spills that fewer registers may cause are not foreseen.");
  note(what_if.machine.has_value(),
       "The caches are taken to hit as often on " + what_if.machine.value_or(machine).name + ".");
  return result;
}

}  // namespace gpuprof::analysis::model
