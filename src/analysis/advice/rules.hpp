// The two forms of rule. Each is a function whose thresholds stand at its top, and a row in its file's table.
#pragma once

#include <fmt/core.h>

#include "analysis/advice/advice.hpp"
#include "analysis/advice/kernel.hpp"
#include "analysis/advice/timeline.hpp"

namespace gpuprof::analysis::advice {

using Kernels = std::map<std::string, Kernel>;
using Cuts = decltype(Finding::cuts);

// It sees only a run that was not counted.
struct RunRule {
  const char* name;
  const char* technique;
  std::vector<Finding> (*apply)(const Timeline&, const Kernels&);
};

struct KernelFault {
  // A share of the kernel's time.
  double gain;
  std::string evidence;
  std::string change;
  events::SourceLine source{};
  bool is_upper_bound = false;
};

struct KernelRule {
  const char* name;
  const char* technique;
  std::optional<KernelFault> (*apply)(const Kernel&);
};

std::span<const RunRule> host_rules();
std::span<const RunRule> copy_rules();
std::span<const RunRule> rank_rules();
std::span<const RunRule> thread_rules();
std::span<const KernelRule> memory_rules();
std::span<const KernelRule> execution_rules();

// Most of what a run shows is a cost, and not the part of it that a change would remove.
inline Finding bounded_finding(const Site& site, double seconds, std::string evidence, std::string change,
                               Cuts cuts = {}) {
  return {.rule = "",
          .technique = "",
          .subjects = {site.region != nullptr ? site.region->name : "(outside every region)"},
          .caller = std::string(site.caller),
          .source = site.source,
          .evidence = std::move(evidence),
          .change = std::move(change),
          .saved_seconds = seconds,
          .is_upper_bound = true,
          .cuts = std::move(cuts)};
}

inline std::string percent(double share) { return fmt::format("{:.{}f}%", 100 * share, share < 0.1 ? 1 : 0); }

}  // namespace gpuprof::analysis::advice
