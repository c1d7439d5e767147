#include "analysis/source_lines.hpp"

namespace gpuprof::analysis {
namespace {

constexpr std::string_view kStall = "stall_";
constexpr double kWarpSize = 32;
// A coalesced request of four-byte words has this many.
constexpr double kSectorsPerRequest = 4;

std::optional<double> share(double part, double whole) {
  return whole > 0 ? std::optional(part / whole) : std::nullopt;
}

}  // namespace

double LineMeasures::count(const std::string& name) const {
  const auto found = counts.find(name);
  return found != counts.end() ? found->second : 0;
}

std::optional<double> LineMeasures::activity_factor() const {
  return share(count("thread_executions"), kWarpSize * count("executions"));
}

// Despite their names, both count a branch once for each warp.
std::optional<double> LineMeasures::branch_divergence() const {
  const double split = count("divergent_branch_targets");
  return share(split, split + count("uniform_branch_targets"));
}

std::optional<double> LineMeasures::memory_efficiency() const {
  if (!counts.contains("ideal_global_sectors")) return {};
  return share(count("global_sectors") - excess_sectors(), count("global_sectors"));
}

double LineMeasures::bank_conflicts() const {
  return counts.contains("ideal_shared_wavefronts")
             ? std::max(0.0, count("shared_wavefronts") - count("ideal_shared_wavefronts"))
             : 0;
}

double LineMeasures::excess_sectors() const {
  return counts.contains("ideal_global_sectors")
             ? std::max(0.0, count("global_sectors") - count("ideal_global_sectors"))
             : 0;
}

double LineMeasures::samples() const {
  double all = 0;
  for (const auto& [name, value] : counts) all += name.starts_with(kStall) ? value : 0;
  return all;
}

std::string LineMeasures::main_stall() const {
  std::pair<double, std::string> most;
  for (const auto& [name, value] : counts) {
    if (name.starts_with(kStall) && value > most.first) most = {value, name.substr(kStall.size())};
  }
  return most.second;
}

void KernelLines::include(const KernelLines& other) {
  for (const LineMeasures& line : other.lines) {
    auto place = std::ranges::lower_bound(lines, line.source, {}, &LineMeasures::source);
    if (place == lines.end() || place->source != line.source) place = lines.insert(place, {line.source});
    for (const auto& [name, value] : line.counts) place->counts[name] += value, total.counts[name] += value;
  }
}

std::vector<LineFault> KernelLines::faults() const {
  using Kind = LineFault::Kind;
  // The slots that idle threads left empty are blamed on the branches that split their warps.
  const double idle_slots = total.count("executions") * (1 - total.activity_factor().value_or(1));
  std::vector<LineFault> found;
  for (size_t i = 0; i < lines.size(); ++i) {
    const LineMeasures& line = lines[i];
    if (line.source.line == 0) continue;
    const double splits = line.count("divergent_branch_targets");
    const double divergence =
        std::max(splits, idle_slots * share(splits, total.count("divergent_branch_targets")).value_or(0));
    for (const auto& [kind, waste] : {std::pair(Kind::divergence, divergence),
                                      {Kind::uncoalesced, line.excess_sectors() / kSectorsPerRequest},
                                      {Kind::bank_conflicts, line.bank_conflicts()},
                                      {Kind::stalls, line.samples() - line.count("stall_selected")}}) {
      if (waste > 0) found.push_back({kind, i, waste});
    }
  }
  std::ranges::stable_sort(found, std::greater(), &LineFault::waste);
  return found;
}

std::vector<KernelLines> kernel_lines(const profile::Profile& profile) {
  std::map<uint32_t, std::map<events::SourceLine, std::map<std::string, double>>> sums;
  for (const profile::LineProfile& line : profile.lines) {
    for (const auto& [name, value] : line.counts) sums[line.kernel][line.source][name] += value;
  }
  std::vector<KernelLines> kernels;
  for (auto& [region, lines] : sums) {
    KernelLines& kernel = kernels.emplace_back(KernelLines{region});
    for (auto& [source, counts] : lines) {
      for (const auto& [name, value] : counts) kernel.total.counts[name] += value;
      kernel.lines.push_back({source, std::move(counts)});
    }
  }
  return kernels;
}

std::vector<profile::HostLine> host_lines(const profile::Profile& profile) {
  std::map<std::pair<uint32_t, events::SourceLine>, profile::HostLine> sums;
  for (const profile::HostLine& line : profile.host_lines) {
    profile::HostLine& sum =
        sums.try_emplace({line.region, line.source}, profile::HostLine{line.region, line.source})
            .first->second;
    sum.inclusive += line.inclusive;
    sum.exclusive += line.exclusive;
    sum.blocked += line.blocked;
    sum.gpu_idle += line.gpu_idle;
  }
  std::vector<profile::HostLine> lines;
  for (const auto& [place, line] : sums) {
    if (line.inclusive > 0) lines.push_back(line);
  }
  return lines;
}

}  // namespace gpuprof::analysis
