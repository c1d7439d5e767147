#include "analysis/advice/advice.hpp"

#include <fmt/format.h>

#include <deque>

#include "analysis/advice/gains.hpp"
#include "analysis/advice/kernel_findings.hpp"
#include "analysis/advice/limits.hpp"
#include "analysis/model/assumed_machine.hpp"
#include "analysis/runs.hpp"
#include "analysis/totals.hpp"
#include "common/function_names.hpp"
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

// Two findings of one rule may have the same subject and caller. Then the callers above tell them apart.
void tell_apart(const Profile& run, std::vector<Finding>& findings) {
  std::map<std::tuple<std::string, std::vector<std::string>, std::string, events::SourceLine>,
           std::vector<Finding*>>
      alike;
  for (Finding& finding : findings)
    alike[{finding.rule, finding.subjects, finding.caller, finding.source}].push_back(&finding);
  for (const auto& [looks, group] : alike) {
    std::vector<std::vector<std::string>> callers;
    for (const Finding* finding : group.size() > 1 ? group : std::vector<Finding*>()) {
      std::vector<std::string>& names = callers.emplace_back();
      for (profile::PathId path = run.paths[finding->path].parent; path != profile::kRoot;
           path = run.paths[path].parent)
        names.push_back(bare_name(run.region_of(path).name));
    }
    for (size_t i = 0; i < callers.size(); ++i) {
      size_t shared = 0;
      for (size_t other = 0; other < callers.size(); ++other) {
        if (other != i)
          shared = std::max<size_t>(
              shared, std::ranges::mismatch(callers[i], callers[other]).in1 - callers[i].begin());
      }
      const bool has_twin = std::ranges::count(callers, callers[i]) > 1;
      group[i]->context = has_twin                     ? fmt::format("place {} of {}", i + 1, callers.size())
                          : shared < callers[i].size() ? "under " + callers[i][shared]
                                                       : "";
    }
  }
}

class Adviser {
 public:
  Adviser(std::span<const Profile> runs, const std::optional<events::Machine>& machine)
      : timeline_(run_with_times(runs), machine),
        measured_(measure_kernels(runs)),
        machine_(machine
                     ? *machine
                     : model::assumed_machine(multiprocessors_of(timeline_.profile()), measured_.kernels)) {
    if (machine) advice_.ceilings = ceilings_of(*machine);
    kernel_seconds_ = timeline_.gpu_seconds(timeline_.all(&Caller::kernels));
    for (const Site* site : timeline_.all(&Caller::kernels)) sites_[site->region->name].push_back(site);
    for (const MeasuredKernel& kernel : measured_.kernels) {
      std::deque<Kernel>& views = geometries_[kernel.name];
      for (const Launches& launches : kernel.geometries)
        views.emplace_back(kernel, launches, machine_, multiprocessors_of(timeline_.profile()));
      kernels_[kernel.name] = &chief_of(views);
    }
    for (const Profile& run : runs) {
      if (std::ranges::count(run.notes, events::kSelfTimedNote) > 0)
        advice_.notes.push_back(std::string("In this run ") + events::kSelfTimedNote + ".");
      for (const std::string& gap : gaps_of(run)) {
        const std::string note = "The run is incomplete: " + gap;
        if (std::ranges::count(advice_.notes, note) == 0) advice_.notes.push_back(note);
      }
    }
    advice_.notes.insert(advice_.notes.end(), measured_.notes.begin(), measured_.notes.end());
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
    for (const MeasuredKernel& kernel : measured_.kernels) {
      if (kernel.ticks > 0 && sites_.contains(kernel.name)) examine(kernel);
    }
    ask_for_what_is_missing();
    list_unexamined();
    if (advice_.run_seconds) set_gains(max_replayed);
    // A kernel's fault stays one though the host hides it.
    std::erase_if(advice_.findings,
                  [](const Finding& finding) { return !(finding.gain > 0 || finding.gain_of_kernels > 0); });
    std::ranges::stable_sort(advice_.findings, std::greater(), [](const Finding& finding) {
      return std::pair(finding.gain, finding.gain_of_kernels);
    });
    std::ranges::stable_sort(advice_.limits, std::greater(), &KernelLimit::share_of_kernels);
    tell_apart(timeline_.profile(), advice_.findings);
    return std::move(advice_);
  }

 private:
  // The one with the most time, of those that were counted if any was.
  static const Kernel& chief_of(const std::deque<Kernel>& geometries) {
    const auto counted = std::ranges::find_if(geometries, is_counted);
    return counted != geometries.end() ? *counted : geometries.front();
  }

  static bool is_counted(const Kernel& kernel) { return !kernel.launches.group.kernel_counts.empty(); }

  double share_of_kernels(events::Ticks ticks) const {
    return timeline_.gpu_seconds(ticks) / kernel_seconds_;
  }

  // Threads may each lose the same moment, but no more than the whole run can be saved.
  void set_gains(size_t max_replayed) {
    if (timeline_.profile().causality)
      advice_.tracing_seconds = replay_findings(timeline_.profile(), advice_.findings, max_replayed);
    const double length = timeline_.length() - advice_.tracing_seconds.value_or(0);
    for (Finding& finding : advice_.findings) {
      finding.saved_seconds = std::clamp(finding.saved_seconds.value_or(0), 0.0, std::max(0.0, length));
      finding.gain = *finding.saved_seconds / length;
    }
  }

  void apply_run_rules() {
    for (const auto& [applies, rules] :
         {std::pair(timeline_.uses_gpu(), host_rules()), std::pair(timeline_.uses_gpu(), idle_rules()),
          std::pair(timeline_.uses_gpu(), copy_rules()), std::pair(timeline_.ranks() > 1, rank_rules()),
          std::pair(true, thread_rules())}) {
      for (const RunRule& rule : applies ? rules : rules.first(0)) {
        for (Finding& finding : rule.apply(timeline_, kernels_)) {
          finding.rule = rule.name;
          finding.technique = rule.technique;
          advice_.findings.push_back(std::move(finding));
        }
      }
    }
  }

  void examine(const MeasuredKernel& measured) {
    const std::deque<Kernel>& geometries = geometries_.at(measured.name);
    const size_t first_limit = advice_.limits.size();
    for (const Kernel& kernel : geometries) {
      if (!is_counted(kernel)) continue;
      KernelLimit limit = limit_of(kernel, advice_.ceilings, advice_.run_seconds.has_value());
      limit.share_of_kernels = share_of_kernels(kernel.launches.group.ticks);
      limit.has_other_geometries = geometries.size() > 1;
      if (limit.utilisation || limit.roofline.bytes.front()) advice_.limits.push_back(std::move(limit));
    }
    const bool is_limited =
        advice_.limits.size() > first_limit && is_bound_by_instructions(chief_of(geometries));
    if (InstructionMix mix = instruction_mix(measured); !mix.kinds.empty() || !mix.lines.empty())
      advice_.instructions.push_back({measured.name, share_of_kernels(measured.ticks),
                                      is_limited && measured.library.empty(), std::move(mix)});
    if (!measured.library.empty()) return;

    for (Finding& finding : kernel_findings(geometries, sites_.at(measured.name), advice_.ceilings)) {
      const double gain = finding.kernel_gain.value_or(0);
      finding.gain = finding.gain_of_kernels = gain * share_of_kernels(measured.ticks);
      if (advice_.run_seconds)
        finding.saved_seconds = timeline_.saving_from(gain * timeline_.gpu_seconds(measured.ticks));
      advice_.findings.push_back(std::move(finding));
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
    if (share_of(Bound::blocked)) add(Bound::blocked, "why it sleeps or blocks");
    if (!advice_.run_seconds)
      advice_.unexamined.emplace_back("launches, copies and waits, which need a run without counters");
    if (timeline_.ranks() > 1 && !timeline_.profile().causality)
      advice_.unexamined.emplace_back("waits between ranks and the cost of messages, which need a trace");
  }

  void ask_for_what_is_missing() {
    std::set<std::string> metrics;
    bool lacks_lines = false;
    for (const auto& [name, kernel] : kernels_) {
      if (kernel->measured.ticks == 0 || share_of_kernels(kernel->measured.ticks) < kMinShareToAskFor)
        continue;
      // The rules stop at the first that they lack.
      for (const Counter counter : {kOccupancy, kFlopsFp32, kDramReadBytes, kDramUse}) kernel->count(counter);
      kernel->stalled({"barrier"});
      for (const std::string_view group : kernel->wanted()) metrics.emplace(group);
      lacks_counters_ |= !kernel->work;
      lacks_lines |= kernel->code() == nullptr && kernel->measured.library.empty();
    }
    if (!metrics.empty())
      advice_.missing.push_back(
          {"Most rules on kernels need counters. gpuprof advise -- PROGRAM makes all runs itself.",
           "gpuprof run --metrics " + joined(std::vector(metrics.begin(), metrics.end()), ",") +
               " --replay 1 --kernels 3 -- PROGRAM"});
    if (lacks_lines)
      advice_.missing.push_back(
          {"Where the instructions go, and the lines that waste them, need a build with -lineinfo, and:",
           "gpuprof run --metrics lines --kernels 3 -- PROGRAM"});
    if (!advice_.ceilings && !advice_.limits.empty())
      advice_.missing.push_back(
          {"Gains are predicted for an assumed GPU, and there is no roof, until this kind is measured once:",
           "gpuprof calibrate"});
    if (!kernels_.empty() && !kernels_.begin()->second->multiprocessors)
      advice_.notes.emplace_back(
          "The run does not say how many multiprocessors the GPU has. Without counters, only a grid of one "
          "block is judged too small.");
  }

  Timeline timeline_;
  const MeasuredKernels measured_;
  const events::Machine machine_;
  std::map<std::string, std::deque<Kernel>> geometries_;
  std::map<std::string, Sites> sites_;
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
