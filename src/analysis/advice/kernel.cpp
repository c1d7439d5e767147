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

// Probes cannot see the caches. They are taken to serve as many reads as the kernel's time shows that they must.
std::optional<model::Estimate> infer_hits(model::Work& work, double seconds, const events::Machine& machine) {
  constexpr int kMostSteps = 20;
  constexpr double kStep = 0.7;
  std::optional<model::Estimate> estimate = model::estimate(work, machine);
  for (int step = 0; step < kMostSteps && estimate && estimate->seconds > seconds; ++step) {
    for (double* count : {&work.l2_read_sectors, &work.l2_read_requests, &work.dram_read_bytes}) *count *= kStep;
    estimate = model::estimate(work, machine);
  }
  return estimate;
}

}  // namespace

std::string_view name_of(Unit unit) { return kUnits[static_cast<size_t>(unit)].name; }

Kernel::Kernel(const MeasuredKernel& its_kernel, const Launches& its_launches,
               const events::Machine& its_machine, std::optional<double> known_multiprocessors)
    : measured(its_kernel),
      launches(its_launches),
      machine(its_machine),
      multiprocessors(known_multiprocessors),
      work(model::work_of(measured, launches, machine)),
      estimate(work ? model::estimate(*work, machine) : std::nullopt) {
  if (!estimate) work.reset();
  if (work && !launches.count("l2_read_bytes")) estimate = infer_hits(*work, launches.seconds, machine);
  if (!work || !work->is_whole) wanted_.insert("model");
}

double Kernel::filled_lanes() const {
  const auto threads = static_cast<double>(geometry().threads_per_block);
  return threads == 0 || launches.is_mixed ? 1
                                           : threads / (model::kLanes * std::ceil(threads / model::kLanes));
}

bool Kernel::has_short_threads() const {
  constexpr double kMinWaves = 4;
  constexpr double kMaxInstructions = 200;
  constexpr double kMaxLoads = 8;
  constexpr double kMaxSectorsPerLoad = 8;
  if (!work || !estimate) return false;
  const model::Residence& residence = estimate->residence;
  const double needed_sectors = work->load_sectors * work->load_efficiency.value_or(1);
  return residence.blocks >= kMinWaves * residence.resident_blocks &&
         work->instructions <= kMaxInstructions * work->warps() && work->loads <= kMaxLoads * work->warps() &&
         needed_sectors <= kMaxSectorsPerLoad * work->loads;
}

std::optional<double> Kernel::count(Counter counter) const {
  const std::optional<double> mean = launches.count(counter.name);
  if (!mean) wanted_.insert(counter.group);
  return mean;
}

std::optional<double> Kernel::share(Counter counter) const {
  const std::optional<double> percent = count(counter);
  return percent ? std::optional(std::min(1.0, *percent / 100)) : std::nullopt;
}

std::optional<double> Kernel::stalled(Stalls reasons) const {
  if (const double samples = measured.lines.total.samples(); samples > 0)
    return samples_of(measured.lines.total, reasons) / samples;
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

std::optional<Unit> Kernel::busiest_unit() const {
  const auto use = [&](const UnitInfo& info) { return utilisation(info.unit); };
  if (std::ranges::count(kUnits, std::optional<double>(), use) > 0) return {};
  return std::ranges::max_element(kUnits, {}, use)->unit;
}

double Kernel::load_on(std::initializer_list<std::string_view> resources) const {
  if (!estimate) return 0;
  const auto longest = std::ranges::find_first_of(estimate->bounds, resources, {}, &model::Bound::resource);
  return longest != estimate->bounds.end() ? longest->cycles / (1e9 * machine.clock_ghz * estimate->seconds)
                                           : 0;
}

double Kernel::load_on_pipes() const {
  return load_on({"issue slots", "FP32 pipe", "integer pipe", "FP64 pipe", "special functions"});
}

events::SourceLine Kernel::heaviest_line(const std::function<double(const code::Step&)>& weight) const {
  if (code() == nullptr) return {};
  std::map<events::SourceLine, double> lines;
  for (const code::Step& step : code()->steps) lines[step.source] += step.executions * weight(step);
  const auto heaviest = std::ranges::max_element(lines, {}, [](const auto& line) { return line.second; });
  return heaviest->second > 0 ? heaviest->first : events::SourceLine{};
}

events::SourceLine Kernel::worst_line(LineFault::Kind kind) const {
  const std::vector<LineFault> faults = measured.lines.faults();
  const auto worst = std::ranges::find(faults, kind, &LineFault::kind);
  return worst != faults.end() ? measured.lines.lines[worst->line].source : events::SourceLine{};
}

events::SourceLine Kernel::most_stalled_line(Stalls reasons) const {
  const auto samples = [&](const LineMeasures& line) { return samples_of(line, reasons); };
  const auto worst = std::ranges::max_element(measured.lines.lines, {}, samples);
  return worst != measured.lines.lines.end() && samples(*worst) > 0 ? worst->source : events::SourceLine{};
}

}  // namespace gpuprof::analysis::advice
