#include "analysis/advice/kernel_findings.hpp"

namespace gpuprof::analysis::advice {
namespace {

// Less is within the model's error.
constexpr double kMinGainOfCause = 0.05;
constexpr double kMinGainOfTuning = 0.1;

struct Diagnosis {
  const KernelRule* rule;
  KernelFault fault;
  double gain = 0;
};

class Diagnoser {
 public:
  explicit Diagnoser(const Kernel& kernel) : kernel_(kernel) {}

  std::vector<Diagnosis> diagnose(bool is_near_roof) const {
    std::vector<Diagnosis> causes = of_kind(RuleKind::cause, kMinGainOfCause);
    if (is_near_roof) return causes;
    std::vector<Diagnosis> all = of_kind(RuleKind::tuning, kMinGainOfTuning);
    if (const auto greatest = std::ranges::max_element(causes, {}, &Diagnosis::gain);
        greatest != causes.end()) {
      const double without_cause = gain_of({&greatest->fault});
      for (Diagnosis& tuning : all)
        tuning.gain =
            std::min(tuning.gain, std::max(gain_of({&greatest->fault, &tuning.fault}) - without_cause,
                                           unexplained(tuning.fault) - greatest->gain));
      std::erase_if(all, [](const Diagnosis& tuning) { return tuning.gain < kMinGainOfTuning; });
    }
    all.insert(all.begin(), causes.begin(), causes.end());
    return all;
  }

 private:
  std::vector<Diagnosis> of_kind(RuleKind kind, double min_gain) const {
    std::vector<Diagnosis> found;
    for (const auto rules : {memory_rules(), instruction_rules(), launch_rules(), stall_rules()}) {
      for (const KernelRule& rule : rules) {
        std::optional<KernelFault> fault = rule.kind == kind ? rule.apply(kernel_) : std::nullopt;
        if (!fault) continue;
        const double predicted = gain_of({&*fault});
        const double gain = std::max(predicted, unexplained(*fault));
        fault->is_upper_bound |= gain > predicted || !kernel_.work || !kernel_.work->is_whole;
        if (gain >= min_gain) found.push_back({&rule, std::move(*fault), gain});
      }
    }
    return found;
  }

  std::optional<model::Estimate> remedied(std::initializer_list<const KernelFault*> faults) const {
    if (!kernel_.work) return {};
    model::Work work = *kernel_.work;
    for (const KernelFault* fault : faults) fault->remedy(work);
    return model::estimate(work, kernel_.machine);
  }

  // The ratio of two predictions, so that their common error cancels.
  double gain_of(std::initializer_list<const KernelFault*> faults) const {
    // Of the measured time. What the model explains of a longer one is all that a remedy can touch.
    constexpr double kLeastExplained = 0.75;
    const std::optional<model::Estimate> after = remedied(faults);
    const double measured = kernel_.launches.seconds;
    if (!after || !kernel_.estimate || measured <= 0) return 0;
    const double before = kernel_.estimate->seconds;
    const double gain = (before - after->seconds) / std::max(before, kLeastExplained * measured);
    // No gain takes a kernel past DRAM's rate, unless its timed launches found in L2 what the counted ones
    // did not.
    const double dram_seconds = std::ranges::find(after->bounds, "DRAM", &model::Bound::resource)->cycles /
                                (1e9 * kernel_.machine.clock_ghz);
    return dram_seconds < measured ? std::min(gain, 1 - dram_seconds / measured) : gain;
  }

  double unexplained(const KernelFault& fault) const {
    // What a streaming copy takes beyond its bytes at DRAM's best rate.
    constexpr double kStartAndEndSeconds = 4e-6;
    constexpr double kMostExplained = 0.9;
    const double measured = kernel_.launches.seconds;
    if (fault.measured_share <= 0 || measured <= 0 ||
        (kernel_.estimate && kernel_.estimate->seconds > kMostExplained * measured))
      return 0;
    const std::optional<model::Estimate> after = remedied({&fault});
    return std::min(fault.measured_share,
                    1 - std::max(kStartAndEndSeconds, after ? after->seconds : 0) / measured);
  }

  const Kernel& kernel_;
};

// A grid that follows the data has too many sizes to count. One that was not counted takes after a counted
// one with the same block and from half to twice its grid.
const Kernel& representative_of(const Kernel& kernel, const std::vector<const Kernel*>& counted) {
  const auto distance = [&](const Kernel* other) {
    const auto [fewer, more] = std::minmax(kernel.geometry().blocks, other->geometry().blocks);
    return other->geometry().threads_per_block == kernel.geometry().threads_per_block
               ? static_cast<double>(more) / static_cast<double>(fewer)
               : HUGE_VAL;
  };
  const auto nearest = std::ranges::min_element(counted, {}, distance);
  return !kernel.work && nearest != counted.end() && distance(*nearest) <= 2 ? **nearest : kernel;
}

// What one rule found in a kernel's geometries.
struct Verdicts {
  std::map<profile::Geometry, double> gains;
  const Diagnosis* chief = nullptr;
  const Kernel* of_chief = nullptr;
  double chiefs_ticks = 0;
  double ticks = 0;
};

Finding finding_of(const Verdicts& verdicts, const Sites& sites) {
  const MeasuredKernel& kernel = verdicts.of_chief->measured;
  const KernelFault& fault = verdicts.chief->fault;
  const Site* busiest =
      std::ranges::max(sites, {}, [](const Site* site) { return site->measures.inclusive; });
  const double gain = verdicts.ticks / static_cast<double>(kernel.ticks);
  Finding finding{.rule = verdicts.chief->rule->name,
                  .technique = verdicts.chief->rule->technique,
                  .subjects = {kernel.name},
                  .source = fault.source.line > 0 ? fault.source : busiest->source,
                  .evidence = fault.evidence + (kernel.geometries.size() > 1
                                                    ? " That is of its launches with " +
                                                          describe(verdicts.of_chief->geometry()) + "."
                                                    : ""),
                  .change = fault.change,
                  .kernel_gain = gain,
                  .is_upper_bound = fault.is_upper_bound};
  for (const Site* site : sites) {
    double& cut = finding.cuts[site->path] = site->measures.geometries.empty() ? gain : 0;
    for (const profile::LaunchGroup& group : site->measures.geometries) {
      if (const auto found = verdicts.gains.find(group.geometry); found != verdicts.gains.end())
        cut += found->second * model::share_of(static_cast<double>(group.ticks),
                                               static_cast<double>(site->measures.inclusive));
    }
  }
  return finding;
}

}  // namespace

std::vector<Finding> kernel_findings(const std::deque<Kernel>& geometries, const Sites& sites,
                                     const std::optional<Ceilings>& ceilings) {
  std::vector<const Kernel*> counted;
  for (const Kernel& kernel : geometries) {
    if (kernel.work) counted.push_back(&kernel);
  }
  std::map<const Kernel*, std::vector<Diagnosis>> diagnoses;
  std::map<std::string_view, Verdicts> by_rule;
  for (const Kernel& kernel : geometries) {
    const Kernel& examined = representative_of(kernel, counted);
    // The model's figures are not to be mixed with guesses.
    if (!examined.work && !counted.empty()) continue;
    const auto [entry, is_new] = diagnoses.try_emplace(&examined);
    if (is_new)
      entry->second =
          Diagnoser(examined).diagnose(place_on_roofline(examined.launches, ceilings, true).is_near_roof());
    for (const Diagnosis& diagnosis : entry->second) {
      Verdicts& verdicts = by_rule[diagnosis.rule->name];
      const double ticks = diagnosis.gain * static_cast<double>(kernel.launches.group.ticks);
      verdicts.gains[kernel.geometry()] = diagnosis.gain;
      verdicts.ticks += ticks;
      if (ticks >= verdicts.chiefs_ticks)
        verdicts.chief = &diagnosis, verdicts.of_chief = &examined, verdicts.chiefs_ticks = ticks;
    }
  }
  std::vector<Finding> findings;
  for (const auto& [rule, verdicts] : by_rule) findings.push_back(finding_of(verdicts, sites));
  return findings;
}

}  // namespace gpuprof::analysis::advice
