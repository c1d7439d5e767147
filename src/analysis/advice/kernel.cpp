#include "analysis/advice/kernel.hpp"

#include <cmath>

namespace gpuprof::analysis::advice {
namespace {

struct UnitInfo {
  Unit unit;
  std::string_view name;
  Counter counter;
};

// In the order of Unit.
constexpr UnitInfo kUnits[] = {{Unit::dram, "DRAM", kDramUse},
                               {Unit::l2, "L2 cache", kL2Use},
                               {Unit::l1, "L1 and shared memory", kL1Use},
                               {Unit::issue, "issue slots", kIssueActivity},
                               {Unit::integer, "integer pipe", kIntegerUse},
                               {Unit::fp64, "FP64 pipe", kFp64Use},
                               {Unit::tensor, "tensor cores", kTensorUse},
                               {Unit::special, "special functions", kSpecialUse},
                               {Unit::atomic, "atomics", kAtomicUse}};

std::string stall_name(std::string_view reason) { return "stall_" + std::string(reason); }

double samples_of(const LineMeasures& line, Stalls reasons) {
  double samples = 0;
  for (const std::string_view reason : reasons) samples += line.count(stall_name(reason));
  return samples;
}

}  // namespace

std::string_view name_of(Unit unit) { return kUnits[static_cast<size_t>(unit)].name; }

void Kernel::add_counts(const std::map<std::string, profile::KernelCount>& counts) {
  for (const auto& [counter, values] : counts) counts_[counter].include(values);
}

void Kernel::add_lines(const KernelLines& lines) {
  lines_.lines.insert(lines_.lines.end(), lines.lines.begin(), lines.lines.end());
  for (const auto& [counter, value] : lines.total.counts) lines_.total.counts[counter] += value;
}

std::optional<double> Kernel::count(Counter counter) const {
  if (const auto found = counts_.find(std::string(counter.name)); found != counts_.end()) {
    if (const double mean = found->second.mean(); std::isfinite(mean) && mean >= 0) return mean;
  }
  if (std::ranges::count(wanted_, counter.group) == 0) wanted_.push_back(counter.group);
  return {};
}

std::optional<double> Kernel::share(Counter counter) const {
  const std::optional<double> percent = count(counter);
  return percent ? std::optional(std::min(1.0, *percent / 100)) : std::nullopt;
}

std::optional<double> Kernel::stalled(Stalls reasons) const {
  if (const double samples = lines_.total.samples(); samples > 0)
    return samples_of(lines_.total, reasons) / samples;
  double sum = 0;
  for (const std::string_view reason : reasons) {
    const std::optional<double> part = share({stall_name(reason), "stalls"});
    if (!part) return {};
    sum += *part;
  }
  return std::min(1.0, sum);
}

std::optional<double> Kernel::utilisation(Unit unit) const {
  // Floats that are added to one address keep their unit busy for only a third of the time that they hold it.
  constexpr double kHeldPerBusyCycle = 3;
  constexpr double kMinContention = 4;
  const std::optional<double> use = share(kUnits[static_cast<size_t>(unit)].counter);
  if (!use) return {};
  // Issue slots are counted only while their multiprocessor has work.
  if (unit == Unit::issue) return *use * share(kSmActivity).value_or(1);
  if (unit == Unit::atomic && *use > kMinContention * share(kMeanAtomicUse).value_or(1))
    return std::min(1.0, kHeldPerBusyCycle * *use);
  return use;
}

std::optional<double> Kernel::pressure(Unit unit) const {
  // A kernel's start and end keep a unit from its peak.
  constexpr double kFullUse = 0.9;
  const std::optional<double> use = utilisation(unit);
  return use ? std::optional(std::min(1.0, *use / kFullUse)) : std::nullopt;
}

std::optional<Unit> Kernel::busiest_unit() const {
  const auto use = [&](const UnitInfo& info) { return utilisation(info.unit); };
  if (std::ranges::count(kUnits, std::optional<double>(), use) > 0) return {};
  return std::ranges::max_element(kUnits, {}, use)->unit;
}

double Kernel::reducible_share() const {
  // What a streaming copy takes beyond its bytes at DRAM's best rate.
  constexpr double kStartAndEndSeconds = 4e-6;
  return launch_seconds > kStartAndEndSeconds ? 1 - kStartAndEndSeconds / launch_seconds : 0;
}

double Kernel::working_share() const { return std::min(share(kSmActivity).value_or(1), reducible_share()); }

bool Kernel::is_latency_bound() const {
  constexpr double kMinHeadroom = 0.4;
  // Good code seldom fills a pipe, but with enough loads in flight it takes 85% of DRAM's peak or more.
  constexpr double kMaxDramUse = 0.75;
  if (!busiest_unit() || headroom({Unit::dram}) < kMinHeadroom) return false;
  return headroom() >= kMinHeadroom || utilisation(Unit::dram).value_or(1) <= kMaxDramUse * working_share();
}

double Kernel::headroom(std::initializer_list<Unit> relieved) const {
  double busiest = 0;
  for (const UnitInfo& info : kUnits) {
    if (std::ranges::count(relieved, info.unit) == 0)
      busiest = std::max(busiest, utilisation(info.unit).value_or(0));
  }
  return 1 - busiest;
}

events::SourceLine Kernel::worst_line(LineFault::Kind kind) const {
  const std::vector<LineFault> faults = lines_.faults();
  const auto worst = std::ranges::find(faults, kind, &LineFault::kind);
  return worst != faults.end() ? lines_.lines[worst->line].source : events::SourceLine{};
}

events::SourceLine Kernel::most_stalled_line(Stalls reasons) const {
  const auto samples = [&](const LineMeasures& line) { return samples_of(line, reasons); };
  const auto worst = std::ranges::max_element(lines_.lines, {}, samples);
  return worst != lines_.lines.end() && samples(*worst) > 0 ? worst->source : events::SourceLine{};
}

}  // namespace gpuprof::analysis::advice
