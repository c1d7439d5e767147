#include "probes/ptx/assembler_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/demangle.hpp"
#include "common/text.hpp"
#include "probes/abi/stamps.hpp"
#include "probes/ptx/twins.hpp"

namespace gpuprof::ptx {
namespace {

constexpr std::string_view kHeading = "Compiling entry function '";

struct Usage {
  std::string_view target;
  uint64_t registers = 0;
  uint64_t spilled_bytes = 0;
};

// The number that stands before `noun`, or 0.
uint64_t number_before(std::string_view line, std::string_view noun) {
  if (!contains(line, noun)) return 0;
  const std::string_view before = line.substr(0, line.find(noun));
  return parse_unsigned(before.substr(before.rfind(' ') + 1)).value_or(0);
}

std::map<std::string_view, Usage> usages_in(std::string_view report) {
  std::map<std::string_view, Usage> usages;
  Usage* current = nullptr;
  for (const std::string_view line : split(report, '\n')) {
    if (const auto quoted = split(line, '\''); contains(line, kHeading) && quoted.size() > 3) {
      current = &(usages[quoted[1]] = {quoted[3]});
    } else if (current != nullptr && current->registers == 0) {
      current->spilled_bytes += number_before(line, " bytes spill stores");
      current->registers = number_before(line, " registers");
    }
  }
  return usages;
}

// Each of four schedulers has 16,384 registers, which a warp gets 256 at a time.
uint64_t resident_warps(const Usage& usage) {
  const uint64_t most =
      usage.target == "sm_75"                                                                 ? 32
      : starts_with_any(usage.target, {"sm_86", "sm_87", "sm_88", "sm_89", "sm_11", "sm_12"}) ? 48
                                                                                              : 64;
  const uint64_t units = std::max<uint64_t>((usage.registers + 7) / 8, 1);
  return std::min(most, 4 * (64 / units));
}

bool counts(std::string_view twin) {
  return events::TwinName::parse(twin).value_or(events::TwinName()).level.has_value();
}

}  // namespace

std::map<std::string_view, uint64_t> register_limits(std::string_view report) {
  const auto usages = usages_in(report);
  std::map<std::string_view, uint64_t> limits;
  for (const auto& [name, twin] : usages) {
    const auto kernel = usages.find(kernel_of_twin(name));
    if (kernel == usages.end() || !counts(name) || resident_warps(twin) >= resident_warps(kernel->second))
      continue;
    Usage limited = twin;
    while (resident_warps(limited) < resident_warps(kernel->second)) --limited.registers;
    limits[name] = limited.registers;
  }
  return limits;
}

std::vector<std::string> costs_of_twins(std::string_view report) {
  const auto usages = usages_in(report);
  std::vector<std::string> costs;
  for (const auto& [name, twin] : usages) {
    const auto found = usages.find(kernel_of_twin(name));
    if (found == usages.end() || counts(name) || contains(name, events::TwinName::kTuned)) continue;
    const Usage& kernel = found->second;
    const std::string subject = fmt::format("{} for {}", demangled(std::string(found->first)), twin.target);
    if (resident_warps(twin) < resident_warps(kernel)) {
      costs.push_back(fmt::format(
          "probes lower the occupancy of {}: {} registers for {}, so at most {} warps for {}", subject,
          twin.registers, kernel.registers, resident_warps(twin), resident_warps(kernel)));
    } else if (twin.spilled_bytes > kernel.spilled_bytes) {
      costs.push_back(fmt::format("probes make {} spill {} bytes of registers for {}", subject,
                                  twin.spilled_bytes, kernel.spilled_bytes));
    }
  }
  return costs;
}

std::string without_our_lines(std::string_view report, bool is_verbose) {
  std::string kept;
  bool is_of_twin = false;
  for (const std::string_view line : split(report, '\n')) {
    const bool names_twin = contains(line, events::kTwinMark);
    if (contains_any(line, {kHeading, "Function properties for"})) is_of_twin = names_twin;
    const bool is_information = line.starts_with("ptxas info") || contains(line, "bytes stack frame");
    if (line.empty() || names_twin || (is_information && (is_of_twin || !is_verbose))) continue;
    kept.append(line) += '\n';
  }
  return kept;
}

}  // namespace gpuprof::ptx
