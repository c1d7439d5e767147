#include "analysis/totals.hpp"

#include <set>
#include <unordered_map>

#include "common/function_names.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis {
namespace {

using profile::Measures;
using profile::PathId;
using profile::Profile;

std::vector<Measures> measures_by_path(const Profile& profile) {
  std::vector<Measures> totals(profile.paths.size());
  for (const profile::LocationProfile& location : profile.locations) {
    for (const auto& [path, measures] : location.paths) totals.at(path).include(measures);
  }
  return totals;
}

Measures without_inclusive(Measures measures) {
  measures.inclusive = 0;
  measures.energy = {};
  for (profile::Count& count : measures.counts) count.inclusive = 0;
  return measures;
}

constexpr size_t kMaxNamed = 8;

std::string first_few(std::span<const std::string> names, size_t all) {
  return joined(names.first(std::min(names.size(), kMaxNamed)), ", ") +
         (all > kMaxNamed ? ", and " + std::to_string(all - kMaxNamed) + " more" : "");
}

}  // namespace

// Not recursive, as the profiled program may have been.
std::vector<PathTotal> call_tree(const Profile& profile) {
  const std::vector<Measures> totals = measures_by_path(profile);
  std::vector<std::vector<PathId>> children(profile.paths.size());
  for (PathId path = profile.paths.size() - 1; path != profile::kRoot; --path) {
    // without_pauses() leaves such paths behind.
    if (totals[path].calls == 0 && profile.region_of(path).name == events::kPauseRegion) continue;
    children[profile.paths[path].parent].push_back(path);
  }

  std::vector<PathTotal> tree;
  std::vector<std::pair<PathId, size_t>> pending;
  const auto queue_children = [&](PathId parent, size_t depth) {
    std::ranges::stable_sort(children[parent], {}, [&](PathId path) { return totals[path].inclusive; });
    for (const PathId path : children[parent]) pending.emplace_back(path, depth);
  };
  for (queue_children(profile::kRoot, 0); !pending.empty();) {
    const auto [path, depth] = pending.back();
    pending.pop_back();
    tree.push_back({path, depth, totals[path]});
    queue_children(path, depth + 1);
  }
  return tree;
}

Measures outside_regions(const Profile& profile) {
  Measures outside;
  for (const profile::LocationProfile& location : profile.locations) {
    for (const auto& [path, measures] : location.paths) {
      if (path == profile::kRoot) outside.include(measures);
    }
  }
  return outside;
}

std::map<std::string, profile::Statistics> value_totals(std::span<const profile::LocationProfile> locations) {
  std::map<std::string, profile::Statistics> totals;
  for (const profile::LocationProfile& location : locations) {
    for (const auto& [name, values] : location.values) totals[name].include(values);
  }
  return totals;
}

Flattener::Flattener(const Profile& profile) : profile_(profile), is_outermost_(profile.paths.size()) {
  is_outermost_[profile::kRoot] = true;
  std::vector<size_t> open(2 * profile.regions.size());
  std::vector<size_t> stack;
  for (const PathTotal& total : call_tree(profile)) {
    for (; stack.size() > total.depth; stack.pop_back()) --open[stack.back()];
    stack.push_back(key_of(total.path));
    is_outermost_[total.path] = open[stack.back()]++ == 0;
  }
}

size_t Flattener::key_of(PathId path) const {
  if (path == profile::kRoot) return key_of(profile_.regions.size(), false);
  return key_of(profile_.paths[path].region, profile_.paths[path].on_gpu);
}

std::vector<RegionTotal> Flattener::flatten(std::span<const profile::LocationProfile> locations) const {
  std::vector<RegionTotal> totals;
  std::unordered_map<size_t, size_t> places;
  for (const profile::LocationProfile& location : locations) {
    for (const auto& [id, measures] : location.paths) {
      if (id == profile::kRoot) continue;
      const auto [place, is_new] = places.try_emplace(key_of(id), totals.size());
      if (is_new) totals.push_back({profile_.paths[id].region, profile_.paths[id].on_gpu});
      totals[place->second].measures.include(is_outermost_[id] ? measures : without_inclusive(measures));
    }
  }
  std::ranges::stable_sort(totals, std::greater(),
                           [](const RegionTotal& total) { return total.measures.exclusive; });
  return totals;
}

bool is_called(const events::Region& region, const std::string& name) {
  if (region.name == name || region.mangled_name == name) return true;
  return region.kind != events::RegionKind::annotation && names_function(name, region.name);
}

bool is_kernel(const events::Region& region, bool on_gpu) {
  using events::RegionKind;
  return on_gpu && region.kind != RegionKind::copy && region.kind != RegionKind::memset &&
         region.kind != RegionKind::artificial;
}

std::vector<bool> paths_in_mpi(const Profile& profile) {
  std::vector<bool> in_mpi(profile.paths.size());
  for (PathId id = profile::kRoot + 1; id < profile.paths.size(); ++id)
    in_mpi[id] = in_mpi[profile.paths[id].parent] || profile::is_mpi_call(profile.region_of(id));
  return in_mpi;
}

std::optional<double> overlap_of(const Measures& measures) {
  const events::Ticks free = profile::elapsed(measures.serialised, measures.inclusive);
  if (free == 0) return {};
  return std::min(1.0, static_cast<double>(measures.overlapped) / static_cast<double>(free));
}

// The energy sensor changes about ten times a second.
bool is_too_short_for_sensor(const Profile& profile, const Measures& measures) {
  constexpr double kTwoReadings = 0.2;
  return profile.seconds(measures.inclusive) < kTwoReadings * static_cast<double>(measures.calls);
}

std::vector<std::string> gaps_of(const Profile& profile) {
  std::vector<std::string> cut_short;
  std::set<uint32_t> ranks;
  uint32_t ranks_in_job = 0;
  for (const profile::Process& process : profile.processes) {
    if (process.rank) ranks.insert(*process.rank);
    ranks_in_job = std::max(ranks_in_job, process.ranks_in_job);
    if (process.is_cut_short)
      cut_short.push_back(process.rank ? "rank " + std::to_string(*process.rank)
                                       : "process " + std::to_string(process.pid.value_or(0)));
  }
  std::vector<std::string> gaps = profile.gaps;
  // A trace says it in its own words.
  const auto tells_of_cut = [](const std::string& gap) { return contains(gap, "cut short: "); };
  if (!cut_short.empty() && std::ranges::none_of(gaps, tells_of_cut))
    gaps.push_back("cut short: the profile was last saved before the end of " +
                   first_few(cut_short, cut_short.size()));
  std::vector<std::string> absent;
  for (uint32_t rank = 0; rank < ranks_in_job && absent.size() < kMaxNamed; ++rank) {
    if (!ranks.contains(rank)) absent.push_back("rank " + std::to_string(rank));
  }
  if (!absent.empty())
    gaps.push_back("killed at once, or left out by GPUPROF_RANKS: " +
                   first_few(absent, ranks_in_job - std::min<size_t>(ranks_in_job, ranks.size())));
  return gaps;
}

}  // namespace gpuprof::analysis
