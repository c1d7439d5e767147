// What was counted inside kernels and sampled on the host, by source line. docs/counters.md defines each
// measure of kernels.
#pragma once

#include <optional>

#include "profile/profile.hpp"

namespace gpuprof::analysis {

struct LineMeasures {
  events::SourceLine source{};
  std::map<std::string, double> counts{};

  double count(const std::string& name) const;
  // Shares from 0 to 1, empty where they do not apply.
  std::optional<double> activity_factor() const;
  std::optional<double> branch_divergence() const;
  std::optional<double> memory_efficiency() const;
  double bank_conflicts() const;
  double excess_sectors() const;
  double samples() const;
  // The reason with the most samples, or "".
  std::string main_stall() const;
};

struct LineFault {
  enum class Kind { divergence, uncoalesced, bank_conflicts, stalls };
  Kind kind;
  // An index of the kernel's lines.
  size_t line;
  // In issue slots, roughly, or for stalls in samples.
  double waste;
};

struct KernelLines {
  uint32_t region = 0;
  LineMeasures total{};
  // By file and line. One with no source comes first.
  std::vector<LineMeasures> lines{};

  void include(const KernelLines& other);
  // The greatest waste first.
  std::vector<LineFault> faults() const;
};

// Summed over processes.
std::vector<KernelLines> kernel_lines(const profile::Profile& profile);
// The same, by function, file and line.
std::vector<profile::HostLine> host_lines(const profile::Profile& profile);

}  // namespace gpuprof::analysis
