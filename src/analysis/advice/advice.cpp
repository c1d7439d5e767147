#include "analysis/advice/advice.hpp"

#include <fmt/core.h>

#include "analysis/advice/gains.hpp"
#include "analysis/advice/rules.hpp"
#include "analysis/runs.hpp"
#include "analysis/totals.hpp"
#include "common/text.hpp"
#include "events/gpu_work.hpp"
#include "probes/abi/stamps.hpp"

namespace gpuprof::analysis::advice {
namespace {

using profile::Profile;

// More is not asked for on behalf of a kernel with less of all kernels' time.
constexpr double kMinShareToAskFor = 0.05;

std::optional<double> multiprocessors_of(const Profile& run) {
  const uint64_t count = parse_unsigned(metadata_of(run, events::kGpuMultiprocessors)).value_or(0);
  return count > 0 ? std::optional(static_cast<double>(count)) : std::nullopt;
}

Kernels kernels_of(const Timeline& timeline) {
  Kernels kernels;
  const std::optional<double> multiprocessors = multiprocessors_of(timeline.profile());
  Sites sites = timeline.all(&Caller::kernels);
  std::ranges::stable_sort(sites, {}, [](const Site* site) { return site->measures.inclusive; });
  for (const Site* site : sites) {
    Kernel& kernel = kernels[site->region->name];
    kernel.name = site->region->name;
    // The launch with the most time comes last.
    kernel.source = site->source;
    kernel.paths.push_back(site->path);
    kernel.measures.include(site->measures);
    kernel.seconds = timeline.gpu_seconds(kernel.measures.inclusive);
    if (kernel.measures.calls > 0)
      kernel.launch_seconds =
          timeline.profile().seconds(kernel.measures.inclusive) / static_cast<double>(kernel.measures.calls);
    kernel.multiprocessors = multiprocessors;
  }
  return kernels;
}

// Returns how many of the run's counted kernels are not among `kernels`.
size_t add_counts(const Profile& run, Kernels& kernels) {
  size_t strangers = 0;
  for (const RegionTotal& total : Flattener(run).flatten(run.locations)) {
    if (total.measures.kernel_counts.empty()) continue;
    const auto kernel = kernels.find(run.regions[total.region].name);
    if (kernel != kernels.end()) kernel->second.add_counts(total.measures.kernel_counts);
    strangers += kernel == kernels.end() ? 1 : 0;
  }
  for (const KernelLines& lines : kernel_lines(run)) {
    const auto kernel = kernels.find(run.regions[lines.region].name);
    if (kernel != kernels.end()) kernel->second.add_lines(lines);
  }
  for (const BlockLoad& load : block_loads(run)) {
    const auto kernel = kernels.find(run.regions[load.sums->kernel].name);
    if (kernel != kernels.end() && !kernel->second.block_load) kernel->second.block_load = load;
  }
  return strangers;
}

Ceilings ceilings_of(const events::Machine& machine) {
  constexpr double kFlopsPerWarpInstruction = 64;
  const double flops_at_one_per_cycle =
      kFlopsPerWarpInstruction * machine.multiprocessors * machine.clock_ghz * 1e9;
  return {
      1e9 * std::max({machine.dram_read_gb_per_s, machine.dram_write_gb_per_s, machine.dram_copy_gb_per_s}),
      machine.fp32_per_cycle * flops_at_one_per_cycle, machine.fp64_per_cycle * flops_at_one_per_cycle};
}

class Adviser {
 public:
  Adviser(std::span<const Profile> runs, const std::optional<events::Machine>& machine)
      : timeline_(run_with_times(runs), machine), kernels_(kernels_of(timeline_)) {
    if (machine) advice_.ceilings = ceilings_of(*machine);
    kernel_seconds_ = timeline_.gpu_seconds(timeline_.all(&Caller::kernels));
    for (const Profile& run : runs) {
      if (std::ranges::count(run.notes, events::kSelfTimedNote) > 0)
        advice_.notes.push_back(std::string("In this run ") + events::kSelfTimedNote + ".");
      for (const std::string& gap : gaps_of(run)) {
        const std::string note = "The run is incomplete: " + gap;
        if (std::ranges::count(advice_.notes, note) == 0) advice_.notes.push_back(note);
      }
      if (const size_t strangers = add_counts(run, kernels_); strangers > 0)
        advice_.notes.push_back(
            "Counted, but not in the run that gives the times: " + counted(strangers, "kernel") + ".");
    }
  }

  Advice advise(size_t max_replayed) && {
    if (!timeline_.uses_gpu()) advice_.notes.emplace_back("The run has no GPU work.");
    if (timeline_.length() == 0) return std::move(advice_);
    if (was_counted(timeline_.profile())) {
      advice_.missing.push_back(
          {"Launches, copies, waits, overlap and the whole program's gains need a run without "
           "counters, as counting runs kernels one at a time.",
           "gpuprof run -- PROGRAM"});
    } else {
      advice_.run_seconds = timeline_.length();
      apply_run_rules();
      note_start_up();
    }
    for (const auto& [name, kernel] : kernels_) {
      if (kernel.seconds == 0) continue;
      apply_kernel_rules(kernel);
      place_on_roofline(kernel);
    }
    ask_for_what_is_missing();
    list_unexamined();
    if (advice_.run_seconds) set_gains(max_replayed);
    std::erase_if(advice_.findings, [](const Finding& finding) { return !(finding.gain > 0); });
    std::ranges::stable_sort(advice_.findings, std::greater(), &Finding::gain);
    std::ranges::stable_sort(advice_.limits, std::greater(), &KernelLimit::share_of_kernels);
    return std::move(advice_);
  }

 private:
  // Threads may each lose the same moment, but no more than the whole run can be saved.
  void set_gains(size_t max_replayed) {
    if (timeline_.profile().causality)
      advice_.tracing_seconds = replay_findings(timeline_.profile(), advice_.findings, max_replayed);
    const double length = timeline_.length() - advice_.tracing_seconds.value_or(0);
    for (Finding& finding : advice_.findings) {
      finding.saved_seconds = std::min(finding.saved_seconds.value_or(0), length);
      finding.gain = *finding.saved_seconds / length;
    }
  }

  void apply_run_rules() {
    for (const auto& [applies, rules] :
         {std::pair(timeline_.uses_gpu(), host_rules()), std::pair(timeline_.uses_gpu(), copy_rules()),
          std::pair(timeline_.ranks() > 1, rank_rules()), std::pair(true, thread_rules())}) {
      for (const RunRule& rule : applies ? rules : rules.first(0)) {
        for (Finding& finding : rule.apply(timeline_, kernels_)) {
          finding.rule = rule.name;
          finding.technique = rule.technique;
          advice_.findings.push_back(std::move(finding));
        }
      }
    }
  }

  void apply_kernel_rules(const Kernel& kernel) {
    for (const auto rules : {memory_rules(), execution_rules()}) {
      for (const KernelRule& rule : rules) {
        std::optional<KernelFault> fault = rule.apply(kernel);
        if (!fault) continue;
        fault->gain = std::min(fault->gain, kernel.reducible_share());
        if (!(fault->gain > 0)) continue;
        Finding& finding = advice_.findings.emplace_back(
            Finding{.rule = rule.name,
                    .technique = rule.technique,
                    .subjects = {kernel.name},
                    .source = fault->source.line > 0 ? fault->source : kernel.source,
                    .evidence = std::move(fault->evidence),
                    .change = std::move(fault->change),
                    .kernel_gain = fault->gain,
                    .is_upper_bound = fault->is_upper_bound,
                    .gain = fault->gain * kernel.seconds / kernel_seconds_});
        if (advice_.run_seconds) finding.saved_seconds = timeline_.saving_from(fault->gain * kernel.seconds);
        for (const profile::PathId path : kernel.paths) finding.cuts[path] = fault->gain;
      }
    }
  }

  void place_on_roofline(const Kernel& kernel) {
    const auto sum = [&](Counter first, Counter second) {
      const auto a = kernel.count(first);
      const auto b = kernel.count(second);
      return a && b ? std::optional(*a + *b) : std::nullopt;
    };
    const auto over = [](std::optional<double> part, std::optional<double> whole) {
      return part && whole > 0 ? std::optional(*part / *whole) : std::nullopt;
    };
    const auto flops = sum(kFlopsFp32, kFlopsFp64);
    const auto bytes = sum(kDramReadBytes, kDramWriteBytes);
    const std::optional<Unit> unit = kernel.busiest_unit();
    std::optional<double> launch_seconds;
    if (advice_.run_seconds) launch_seconds = kernel.launch_seconds;
    if (!unit && kernel.has(kReadBytes)) {
      const auto intensity = over(flops, sum(kReadBytes, kWriteBytes));
      const double share = kernel.seconds / kernel_seconds_;
      advice_.limits.push_back({kernel.name, share, "", {}, intensity, over(flops, launch_seconds), {}, {}});
    }
    if (!unit) return;
    advice_.limits.push_back({kernel.name, kernel.seconds / kernel_seconds_, std::string(name_of(*unit)),
                              1 - kernel.headroom(), over(flops, bytes), over(flops, launch_seconds),
                              over(bytes, launch_seconds), kernel.utilisation(Unit::dram).value_or(0)});
    if (const std::optional<Ceilings>& most = advice_.ceilings; most && flops && bytes) {
      const double least_seconds = std::max({*bytes / most->dram_bytes_per_second,
                                             *kernel.count(kFlopsFp32) / most->fp32_flops_per_second,
                                             *kernel.count(kFlopsFp64) / most->fp64_flops_per_second});
      advice_.limits.back().share_of_roof = over(least_seconds, launch_seconds);
    }
  }

  // No change to the program removes it, but it makes every gain of a short run look small.
  void note_start_up() {
    constexpr double kMinShareOfRun = 0.1;
    if (const double share = share_of(Bound::start_up).value_or(0); share >= kMinShareOfRun)
      advice_.notes.push_back(
          fmt::format("Start-up and shutdown take {} of the run. That is no fault of the program's, and a "
                      "longer run would gain more than is shown.",
                      percent(share)));
    for (const Site* call : timeline_.all(&Caller::calls)) {
      const double share = (timeline_.idle(*call) - timeline_.steady_idle(*call)) / timeline_.length();
      if (share >= kMinShareOfRun && !call->is_named({"Synchronize"}))
        advice_.notes.push_back(
            fmt::format("One call of {} keeps the GPU idle for {} of the run. If that is CUDA's start-up, "
                        "a longer run would gain more than is shown.",
                        call->region->name, percent(share)));
    }
  }

  // Of the critical path.
  std::optional<double> share_of(Bound bound) const {
    const Profile& run = timeline_.profile();
    if (!run.causality || !advice_.run_seconds) return {};
    return run.seconds(bounds_of_run(run).at(static_cast<size_t>(bound))) / timeline_.length();
  }

  void list_unexamined() {
    constexpr double kMinShareOfRun = 0.05;
    const auto add = [&](Bound bound, const std::string& what) {
      const std::optional<double> share = share_of(bound);
      if (!share || *share >= kMinShareOfRun)
        advice_.unexamined.push_back(share ? fmt::format("{} ({} of the run)", what, percent(*share)) : what);
    };
    if (timeline_.hider_of_start_up() != nullptr)
      advice_.unexamined.emplace_back(
          "the function that first calls CUDA, whose time includes CUDA's start-up in this trace");
    if (lacks_counters_) add(Bound::kernels, "the kernels' code, which needs counters");
    add(Bound::host, "the speed of the host's own code");
    if (share_of(Bound::file_io)) add(Bound::file_io, "file I/O");
    if (!advice_.run_seconds)
      advice_.unexamined.emplace_back("launches, copies and waits, which need a run without counters");
    if (timeline_.ranks() > 1 && !timeline_.profile().causality)
      advice_.unexamined.emplace_back("waits between ranks and the cost of messages, which need a trace");
  }

  void ask_for_what_is_missing() {
    std::set<std::string> metrics;
    bool lacks_lines = false;
    bool lacks_samples = false;
    for (const auto& [name, kernel] : kernels_) {
      if (kernel.seconds == 0 || kernel.seconds < kMinShareToAskFor * kernel_seconds_) continue;
      for (const std::string_view group : kernel.wanted()) metrics.emplace(group);
      lacks_lines |= !kernel.line_totals().activity_factor();
      lacks_samples |= kernel.line_totals().samples() == 0;
    }
    lacks_counters_ = !metrics.empty();
    if (lacks_counters_)
      advice_.missing.push_back(
          {"Most rules on kernels need counters. Add --replay 1 if a kernel has few launches. Kernels in "
           "graphs get none of their own.",
           "gpuprof run --metrics " + joined(std::vector(metrics.begin(), metrics.end()), ",") +
               " -- PROGRAM"});
    if (lacks_lines)
      advice_.missing.push_back(
          {"The lines that diverge or waste memory traffic need a build with -lineinfo, and:",
           "gpuprof run --metrics lines -- PROGRAM"});
    if (lacks_samples)
      advice_.missing.push_back({"The lines at which warps stall need a build with -lineinfo, and:",
                                 "gpuprof run --metrics pcsampling -- PROGRAM"});
    if (!advice_.ceilings && !advice_.limits.empty())
      advice_.missing.push_back(
          {"The roofline's ceilings are measured once for each kind of GPU.", "gpuprof calibrate"});
    if (!kernels_.empty() && !kernels_.begin()->second.multiprocessors)
      advice_.notes.emplace_back(
          "The run does not say how many multiprocessors the GPU has. Without counters, only a grid of one "
          "block is judged too small.");
  }

  Timeline timeline_;
  Kernels kernels_;
  double kernel_seconds_ = 0;
  bool lacks_counters_ = false;
  Advice advice_;
};

}  // namespace

Advice advise(std::span<const Profile> runs, const std::optional<events::Machine>& machine,
              size_t max_replayed) {
  return Adviser(runs, machine).advise(max_replayed);
}

}  // namespace gpuprof::analysis::advice
