#include "analysis/what_if.hpp"

#include <set>

#include "analysis/runs.hpp"
#include "analysis/totals.hpp"
#include "analysis/waits/critical_path.hpp"
#include "analysis/waits/replay.hpp"
#include "common/function_names.hpp"
#include "common/kernel_selection.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis {
namespace {

using profile::PathId;
using profile::Profile;

constexpr std::pair<std::string_view, Bound> kGroups[] = {
    {"kernels", Bound::kernels}, {"copies", Bound::copies}, {"network", Bound::communication}};

[[noreturn]] void refuse(const Profile& profile, const std::string& name) {
  if (std::ranges::count(kGroups, name, [](const auto& group) { return group.first; }) > 0)
    throw std::runtime_error("--faster: the run has no " + (name == "network" ? "communication" : name));
  std::set<std::string> known;
  for (const auto& [group, bound] : kGroups) known.emplace(group);
  for (const events::Region& region : profile.regions) known.insert(bare_name(region.name));
  throw std::runtime_error(
      "--faster: nothing in the run is called " + name + "; the nearest name is " +
      std::string(nearest(name, std::vector<std::string_view>(known.begin(), known.end()))));
}

// The paths that end in what the name says. A region of the program's comes before a group of that name.
std::vector<bool> paths_named(const Profile& profile, std::span<const Bound> bounds,
                              const std::string& name) {
  std::vector<bool> regions;
  for (const events::Region& region : profile.regions)
    regions.push_back(is_called(region, name) || matches_kernel(name, region.name));
  const auto* const group =
      std::ranges::count(regions, true) > 0
          ? std::end(kGroups)
          : std::ranges::find(kGroups, name, [](const auto& each) { return each.first; });
  std::vector<bool> named(profile.paths.size());
  for (PathId path = profile::kRoot + 1; path < named.size(); ++path)
    named[path] =
        group != std::end(kGroups) ? bounds[path] == group->second : regions[profile.paths[path].region];
  named[profile::kRoot] = name == kOutsideRegions;
  if (std::ranges::count(named, true) == 0) refuse(profile, name);
  return named;
}

// A factor holds for all below its path, up to another, and not for the start-up that happens to fall there.
std::vector<double> handed_down(const Profile& profile, std::span<const Bound> bounds,
                                std::vector<std::optional<double>> factors) {
  std::vector<double> all(factors.size(), factors[profile::kRoot].value_or(1));
  for (PathId path = profile::kRoot + 1; path < all.size(); ++path) {
    const PathId parent = profile.paths[path].parent;
    const bool inherits =
        parent != profile::kRoot && (bounds[path] != Bound::start_up || bounds[parent] == Bound::start_up);
    all[path] = factors[path].value_or(inherits ? all[parent] : 1);
  }
  return all;
}

std::vector<std::string> notes_on(const Profile& profile) {
  std::vector<std::string> notes;
  for (const std::string& gap : gaps_of(profile)) notes.push_back("The run is incomplete: " + gap);
  if (was_counted(profile))
    notes.emplace_back(
        "This run was counted, which ran its kernels one at a time. Predict from a run without counters.");
  return notes;
}

}  // namespace

WhatIf what_if(const Profile& profile, std::span<const Speedup> speedups) {
  const std::vector<Bound> bounds = bounds_of_paths(profile);
  std::vector<events::Ticks> working(profile.paths.size());
  for (const profile::LocationProfile& location : profile.locations) {
    for (const auto& [path, measures] : location.paths)
      working[path] += profile.paths[path].on_gpu
                           ? events::elapsed(measures.waited_for_ranks(), measures.exclusive)
                           : measures.working();
  }
  std::vector<Scenario> scenarios;
  const auto add_scenario = [&](std::vector<std::optional<double>> factors) {
    scenarios.emplace_back([all = handed_down(profile, bounds, std::move(factors))](
                               uint32_t /*process*/, PathId path) { return all[path]; });
  };
  WhatIf result{.seconds = profile.seconds(profile.length), .notes = notes_on(profile)};
  std::vector<std::optional<double>> together(profile.paths.size());
  for (const Speedup& speedup : speedups) {
    const std::vector<bool> named = paths_named(profile, bounds, speedup.name);
    std::vector<std::optional<double>> alone(named.size());
    std::vector<std::optional<double>> gone(named.size());
    std::set<std::string> regions;
    for (PathId path = profile::kRoot; path < named.size(); ++path) {
      if (!named[path]) continue;
      together[path] = alone[path] = 1 / speedup.factor;
      gone[path] = 0;
      if (path == profile::kRoot) continue;
      regions.insert(profile.region_of(path).name);
      if (profile.region_of(path).is_throttled)
        result.notes.push_back(
            speedup.name +
            " was throttled, so most of its time counts as its caller's. Record with GPUPROF_THROTTLE=0.");
    }
    add_scenario(std::move(alone));
    add_scenario(std::move(gone));
    SpeedupEffect& effect =
        result.effects.emplace_back(SpeedupEffect{speedup, {regions.begin(), regions.end()}});
    for (PathId path = profile::kRoot; path < named.size(); ++path) {
      if (scenarios.back()(0, path) > 0) continue;
      effect.seconds += profile.seconds(working[path]);
      effect.critical_seconds += profile.seconds(profile.causality->critical.in_path[path]);
    }
  }
  add_scenario(std::move(together));
  const std::vector<double> gains = replay(profile, scenarios);
  for (size_t i = 0; i < result.effects.size(); ++i) {
    result.effects[i].saved_seconds = gains[2 * i];
    result.effects[i].most_saved_seconds = gains[2 * i + 1];
  }
  result.predicted_seconds = std::max(0.0, result.seconds - gains.back());
  result.longest_seconds = result.predicted_seconds;
  if (std::ranges::any_of(profile.causality->graph->locations, &flows::Graph::Location::seems_to_poll))
    result.longest_seconds = std::max(
        result.predicted_seconds,
        result.seconds - replay(profile, std::span(scenarios).last(1), Pollers::need_their_time).front());
  result.notes.erase(std::unique(result.notes.begin(), result.notes.end()), result.notes.end());
  return result;
}

}  // namespace gpuprof::analysis
