#include "analysis/kernels/picks.hpp"

#include <fmt/format.h>

#include <cmath>

#include "analysis/totals.hpp"
#include "common/demangle.hpp"

namespace gpuprof::analysis {
namespace {

using profile::LaunchGroup;

constexpr size_t kMaxPickedKernels = 32;
constexpr size_t kMaxPickedGeometries = 3;
constexpr double kMaxPatchedSeconds = 75;

// Of the compiler's name, as a label is given only afterwards. A wildcard stands for what would upset the
// list.
std::string pattern_of(const events::Region& kernel) {
  constexpr size_t kMaxLength = 2000;
  const std::string name = kernel.mangled_name.empty() ? kernel.name : demangled(kernel.mangled_name);
  std::string pattern = name.substr(0, kMaxLength);
  std::ranges::replace_if(
      pattern, [](char letter) { return std::string_view("<>(),:").find(letter) != std::string_view::npos; },
      '?');
  return name.size() > kMaxLength ? pattern + '*' : pattern;
}

// The one whose time is nearest to the mean. The first finds the caches as no other does.
uint64_t typical_launch(const LaunchGroup& group) {
  const double mean = static_cast<double>(group.ticks) / static_cast<double>(group.calls);
  const auto distance = [&](const profile::SampledLaunch& launch) {
    constexpr double kNearEnough = 0.03;
    const double off =
        std::max(kNearEnough, std::abs(static_cast<double>(launch.ticks) / std::max(mean, 1.0) - 1));
    return std::pair(off + (&launch == group.samples.data() ? kNearEnough : 0), launch.number);
  };
  return group.samples.empty() ? 1 : std::ranges::min_element(group.samples, {}, distance)->number;
}

// If no few geometries have most of the time, these are spread over it by their sizes.
std::vector<const LaunchGroup*> chief_geometries(const profile::Measures& kernel) {
  constexpr double kMinShare = 0.1;
  std::vector<const LaunchGroup*> chief;
  events::Ticks all = 0;
  for (const LaunchGroup& group : kernel.geometries) all += group.ticks;
  for (const LaunchGroup& group : kernel.geometries) {
    if (static_cast<double>(group.ticks) >= kMinShare * static_cast<double>(all)) chief.push_back(&group);
  }
  if (chief.empty()) {
    events::Ticks before = 0;
    for (const LaunchGroup& group : kernel.geometries) {
      before += group.ticks;
      if (2 * kMaxPickedGeometries * before >= (2 * chief.size() + 1) * all) chief.push_back(&group);
    }
  }
  std::ranges::stable_sort(chief, std::greater(), &LaunchGroup::ticks);
  chief.resize(std::min(chief.size(), kMaxPickedGeometries));
  return chief;
}

}  // namespace

Picks pick_launches(const profile::Profile& run, double least_share) {
  std::vector<RegionTotal> kernels = Flattener(run).flatten(run.locations);
  // A kernel that waits for another rank's cannot be replayed.
  std::erase_if(kernels, [&](const RegionTotal& total) {
    const events::Region& region = run.regions[total.region];
    return region.kind != events::RegionKind::kernel || profile::is_communication_kernel(region);
  });
  double all = 0;
  for (const RegionTotal& kernel : kernels) all += static_cast<double>(kernel.measures.inclusive);
  Picks picks;
  for (const RegionTotal& kernel : kernels) {
    const double share = static_cast<double>(kernel.measures.inclusive) / std::max(all, 1.0);
    const size_t picked = picks.patched.kernels + picks.too_long.kernels;
    if (picked == kMaxPickedKernels || (picked > 0 && share < least_share)) break;
    const std::vector<const LaunchGroup*> groups = chief_geometries(kernel.measures);
    if (groups.empty()) continue;
    double seconds = 0;
    for (const LaunchGroup* group : groups)
      seconds += run.seconds(group->ticks) / static_cast<double>(std::max<uint64_t>(group->calls, 1));
    PickedKernels& some = (picks.patched.seconds + seconds) * kPatchedSlowdown <= kMaxPatchedSeconds
                              ? picks.patched
                              : picks.too_long;
    for (const LaunchGroup* group : groups) {
      const std::string item =
          fmt::format("{0}:{1}-{1},", pattern_of(run.regions[kernel.region]), typical_launch(*group));
      some.counted += item;
      if (group == groups.front()) some.by_line += item;
    }
    ++some.kernels;
    some.share += share;
    some.seconds += seconds;
  }
  return picks;
}

}  // namespace gpuprof::analysis
