#include "analysis/kernels/measured.hpp"

#include <fmt/format.h>

#include <cmath>

#include "analysis/kernels/libraries.hpp"
#include "analysis/runs.hpp"
#include "analysis/totals.hpp"
#include "common/text.hpp"
#include "events/gpu_work.hpp"

namespace gpuprof::analysis {
namespace {

using profile::Geometry;
using profile::LaunchGroup;
using profile::Measures;
using profile::Profile;

std::map<std::string, Measures> measures_of_kernels(const Profile& run) {
  std::map<std::string, Measures> kernels;
  for (const RegionTotal& total : Flattener(run).flatten(run.locations)) {
    const events::Region& region = run.regions[total.region];
    if (is_kernel(region, total.on_gpu) && total.measures.calls > 0)
      kernels[region.name].include(total.measures);
  }
  return kernels;
}

bool hides_geometries(const Measures& kernel) {
  return kernel.geometries.empty() && (kernel.blocks.least < kernel.blocks.greatest ||
                                       kernel.threads_per_block.least < kernel.threads_per_block.greatest);
}

// Profiles of the first release and traces of other tools have no groups.
std::vector<LaunchGroup> groups_of(const Measures& kernel) {
  if (!kernel.geometries.empty()) return kernel.geometries;
  return {{{kernel.blocks.greatest, kernel.threads_per_block.greatest, kernel.registers.greatest,
            kernel.static_shared_bytes.greatest + kernel.dynamic_shared_bytes.greatest},
           kernel.calls,
           kernel.inclusive,
           kernel.kernel_counts}};
}

// A twin that counts itself has registers and shared memory of its own.
bool ran_as_written(const Measures& kernel, const Profile& run) {
  return !run.instructions.empty() || std::ranges::any_of(kernel.kernel_counts, [](const auto& count) {
    return contains_any(count.first, {"__", "dram_", "l1_", "l2_", "stall_", "occupancy"});
  });
}

[[noreturn]] void refuse(const std::string& difference) {
  throw std::runtime_error(
      "the runs do not belong together: " + difference +
      ". Record them all with one build and one input, as gpuprof advise -- PROGRAM does");
}

class Joiner {
 public:
  explicit Joiner(const Profile& timed) : timed_(timed) {
    for (const auto& [name, measures] : measures_of_kernels(timed)) {
      MeasuredKernel& kernel = kernels_[name] = {.name = name, .ticks = measures.inclusive};
      for (const LaunchGroup& group : groups_of(measures)) {
        if (group.calls > 0)
          kernel.geometries.push_back({group, timed.seconds(group.ticks) / static_cast<double>(group.calls),
                                       hides_geometries(measures)});
      }
    }
  }

  void add(const Profile& run) {
    const std::vector<KernelLines> lines = kernel_lines(run);
    if (&run != &timed_) add_counts(run, lines);
    for (const KernelLines& each : lines) {
      if (MeasuredKernel* kernel = find(run.regions[each.region].name)) kernel->lines.include(each);
    }
    for (auto& [name, code] : code::code_of_kernels(run)) {
      if (MeasuredKernel* kernel = find(name)) kernel->code = std::make_shared<code::Code>(std::move(code));
    }
    for (const BlockLoad& load : block_loads(run)) {
      MeasuredKernel* kernel = find(run.regions[load.sums->kernel].name);
      if (kernel != nullptr && !kernel->block_load) kernel->block_load = load;
    }
  }

  MeasuredKernels take() && {
    for (auto& [name, kernel] : kernels_) {
      if (kernel.geometries.empty()) continue;
      kernel.library = library_of(name, kernel.lines);
      std::ranges::stable_sort(kernel.geometries, std::greater(),
                               [](const Launches& each) { return each.group.ticks; });
      result_.kernels.push_back(std::move(kernel));
    }
    std::ranges::stable_sort(result_.kernels, std::greater(), &MeasuredKernel::ticks);
    return std::move(result_);
  }

 private:
  MeasuredKernel* find(const std::string& name) {
    const auto found = kernels_.find(name);
    return found != kernels_.end() ? &found->second : nullptr;
  }

  void add_counts(const Profile& run, const std::vector<KernelLines>& lines) {
    const std::string ours = metadata_of(timed_, events::kGpuName);
    if (const std::string theirs = metadata_of(run, events::kGpuName);
        !ours.empty() && !theirs.empty() && ours != theirs)
      refuse(fmt::format("one was on {} and another on {}", printable(ours), printable(theirs)));
    note_other_arguments(run);
    size_t strangers = 0;
    size_t shared = 0;
    for (const auto& entry : measures_of_kernels(run)) {
      const auto& [name, measures] = entry;
      const bool is_counted =
          !measures.kernel_counts.empty() || std::ranges::any_of(lines, [&](const KernelLines& each) {
            return run.regions[each.region].name == entry.first;
          });
      MeasuredKernel* kernel = find(name);
      shared += kernel != nullptr ? 1 : 0;
      strangers += kernel == nullptr && is_counted ? 1 : 0;
      if (kernel != nullptr && is_counted && !kernel->geometries.empty())
        add_counts(measures, ran_as_written(measures, run), *kernel);
    }
    if (strangers > 0 && shared == 0) refuse("they have no kernel in common");
    if (strangers > 0)
      result_.notes.push_back(
          "Counted, but not in the run that gives the times: " + counted(strangers, "kernel") + ".");
  }

  // They may only ask for fewer steps or another output file, so they are no reason to refuse.
  void note_other_arguments(const Profile& run) {
    const auto arguments_of = [](const Profile& each) {
      const auto first =
          std::ranges::find_if(each.processes, [](const auto& one) { return !one.gpus.empty(); });
      return first != each.processes.end() ? printable(first->arguments) : "";
    };
    const std::string note = fmt::format(
        "The times are of a run with the arguments \"{}\", and counts of one with \"{}\". They fit together "
        "only if a launch does the same work in both.",
        arguments_of(timed_), arguments_of(run));
    if (arguments_of(timed_) != arguments_of(run) && std::ranges::count(result_.notes, note) == 0)
      result_.notes.push_back(note);
  }

  static void add_counts(const Measures& measures, bool is_as_written, MeasuredKernel& kernel) {
    const std::vector<LaunchGroup> groups = groups_of(measures);
    const Geometry& ours = kernel.geometries.front().group.geometry;
    const Geometry& theirs = groups.front().geometry;
    const auto is_same_build = [&](const Launches& launches) {
      const uint64_t registers = launches.group.geometry.registers;
      return registers == 0 || measures.registers.empty() ||
             (registers >= measures.registers.least && registers <= measures.registers.greatest);
    };
    if (is_as_written && std::ranges::none_of(kernel.geometries, is_same_build))
      refuse(fmt::format("{} has {} registers in one and {} in another", printable(kernel.name),
                         ours.registers, theirs.registers));
    bool has_match = false;
    for (Launches& launches : kernel.geometries) {
      const Geometry& wanted = launches.group.geometry;
      for (const LaunchGroup& group : groups) {
        const bool is_same = wanted.blocks == group.geometry.blocks &&
                             wanted.threads_per_block == group.geometry.threads_per_block &&
                             (!is_as_written || wanted.shared_bytes == group.geometry.shared_bytes);
        if (!is_same && wanted.blocks > 0 && !launches.is_mixed && !hides_geometries(measures)) continue;
        has_match = true;
        launches.is_mixed |= hides_geometries(measures);
        for (const auto& [name, count] : group.kernel_counts)
          launches.group.kernel_counts[name].include(count);
      }
    }
    if (!has_match)
      refuse(fmt::format("{} has {} and {} of shared memory in one, but {} and {} in another",
                         printable(kernel.name), describe(ours), readable_bytes(ours.shared_bytes),
                         describe(theirs), readable_bytes(theirs.shared_bytes)));
  }

  const Profile& timed_;
  std::map<std::string, MeasuredKernel> kernels_;
  MeasuredKernels result_;
};

}  // namespace

std::optional<double> Launches::count(std::string_view name) const {
  const auto found = group.kernel_counts.find(std::string(name));
  const double mean = found != group.kernel_counts.end() ? found->second.mean() : NAN;
  return std::isfinite(mean) && mean >= 0 ? std::optional(mean) : std::nullopt;
}

MeasuredKernels measure_kernels(std::span<const Profile> runs) {
  Joiner joiner(run_with_times(runs));
  for (const Profile& run : runs) joiner.add(run);
  return std::move(joiner).take();
}

std::string describe(const Geometry& geometry) {
  return counted(geometry.blocks, "block") + " of " + counted(geometry.threads_per_block, "thread");
}

}  // namespace gpuprof::analysis
