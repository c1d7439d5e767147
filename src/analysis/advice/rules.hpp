// The two forms of rule. Each is a function whose thresholds stand at its top, and a row in its file's table.
#pragma once

#include <fmt/format.h>

#include "analysis/advice/advice.hpp"
#include "analysis/advice/kernel.hpp"
#include "analysis/advice/timeline.hpp"

namespace gpuprof::analysis::advice {

// By name, in the geometry that has the most time.
using Kernels = std::map<std::string, const Kernel*>;
using Cuts = decltype(Finding::cuts);

// It sees only a run that was not counted.
struct RunRule {
  const char* name;
  const char* technique;
  std::vector<Finding> (*apply)(const Timeline&, const Kernels&);
};

struct KernelFault {
  std::string evidence;
  std::string change;
  // What the change does to the kernel's work. The gain is the model's answer to that.
  std::function<void(model::Work&)> remedy;
  events::SourceLine source{};
  // The change may well remove less than the remedy does.
  bool is_upper_bound = false;
  // The share of the kernel's time that it costs by measurement alone. It stands in if there are no counts
  // for the model, or if the model falls that far short of the kernel's time.
  double measured_share = 0;
};

// A cause is waste that was measured. Tuning helps most kernels, and so would hide their causes: it is
// credited only with what it gains after the greatest cause is gone.
enum class RuleKind : uint8_t { cause, tuning };

struct KernelRule {
  const char* name;
  const char* technique;
  RuleKind kind;
  std::optional<KernelFault> (*apply)(const Kernel&);
};

std::span<const RunRule> host_rules();
std::span<const RunRule> idle_rules();
std::span<const RunRule> copy_rules();
std::span<const RunRule> rank_rules();
std::span<const RunRule> thread_rules();
std::span<const KernelRule> memory_rules();
std::span<const KernelRule> launch_rules();
std::span<const KernelRule> instruction_rules();
std::span<const KernelRule> stall_rules();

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
          .path = site.path,
          .cuts = std::move(cuts)};
}

inline std::string milliseconds(double seconds) {
  return seconds < 1 ? fmt::format("{:.3g} ms", 1e3 * seconds) : fmt::format("{:.3g} s", seconds);
}
inline std::string percent(double share) { return fmt::format("{:.{}f}%", 100 * share, share < 0.1 ? 1 : 0); }

}  // namespace gpuprof::analysis::advice
