#include "analysis/advice/limits.hpp"

#include "analysis/advice/rules.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis::advice {
namespace {

std::string verdict_on(const Kernel& kernel, const KernelLimit& limit) {
  const RooflinePlace& place = limit.roofline;
  std::string verdict;
  if (!limit.library.empty())
    verdict = "It belongs to " + limit.library + ", so only how it is called can change. ";
  if (place.is_near_roof())
    return verdict +
           fmt::format(
               "It is near its roof, at {} of the measured {} ceiling: only {} would make it much faster.",
               percent(place.share_of_roof.value_or(0)), place.roof,
               place.roof == kLevelNames.front() ? "moving fewer bytes"
                                                 : "less arithmetic or a lower precision");
  if (!kernel.estimate) return std::string(trimmed(verdict));
  const model::Residence& residence = kernel.estimate->residence;
  verdict += "It is limited by " + limit.limit;
  if (place.share_of_roof)
    verdict +=
        fmt::format(", and it reaches {} of the {} ceiling", percent(*place.share_of_roof), place.roof);
  verdict += ".";
  if (limit.limit.ends_with("latency") && residence.limit != model::OccupancyLimit::none)
    verdict += fmt::format(
        " A multiprocessor has {:.0f} of {:.0f} warps to hide that with, because of the kernel's {}.",
        residence.resident_warps(), kernel.machine.warps_per_multiprocessor, limit.occupancy_limit);
  return verdict;
}

}  // namespace

KernelLimit limit_of(const Kernel& kernel, const std::optional<Ceilings>& ceilings, bool is_timed) {
  KernelLimit limit{.name = kernel.measured.name,
                    .geometry = kernel.geometry(),
                    .library = kernel.measured.library,
                    .roofline = place_on_roofline(kernel.launches, ceilings, is_timed)};
  if (is_timed && kernel.launches.seconds > 0) limit.seconds = kernel.launches.seconds;
  if (const std::optional<Unit> unit = kernel.busiest_unit()) {
    limit.busiest_unit = name_of(*unit);
    limit.utilisation = kernel.utilisation(*unit);
    limit.dram_utilisation = kernel.utilisation(Unit::dram);
  }
  if (kernel.estimate) {
    limit.limit = kernel.estimate->limit();
    limit.occupancy_limit = name_of(kernel.estimate->residence.limit);
  }
  limit.verdict = verdict_on(kernel, limit);
  return limit;
}

bool is_bound_by_instructions(const Kernel& kernel) {
  constexpr double kMinLoad = 0.7;
  return std::max(kernel.load_on_pipes(), kernel.load_on({"instruction latency"})) >= kMinLoad;
}

}  // namespace gpuprof::analysis::advice
