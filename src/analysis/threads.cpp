#include "analysis/threads.hpp"

#include <cmath>
#include <map>

#include "analysis/waits/critical_path.hpp"

namespace gpuprof::analysis {

using events::Ticks;
using profile::kRoot;
using profile::PathId;

std::vector<PathId> enclosing_regions(const profile::Profile& profile) {
  std::vector<PathId> enclosing(profile.paths.size(), kRoot);
  for (PathId path = kRoot + 1; path < enclosing.size(); ++path)
    enclosing[path] =
        is_parallel_region(profile.region_of(path)) ? path : enclosing[profile.paths[path].parent];
  return enclosing;
}

std::vector<ParallelRegion> parallel_regions(const profile::Profile& profile) {
  const std::vector<PathId> enclosing = enclosing_regions(profile);
  std::map<PathId, ParallelRegion> regions;
  std::map<PathId, std::optional<uint32_t>> last_process;
  std::map<PathId, Ticks> idle;
  std::map<PathId, Ticks> lost;
  for (const profile::LocationProfile& location : profile.locations) {
    for (const auto& [path, measures] : location.paths) {
      if (enclosing[path] == kRoot || profile.paths[path].on_gpu) continue;
      ParallelRegion& region = regions[enclosing[path]];
      // The workers of an inner region have this path too, with no calls.
      if (enclosing[path] == path && measures.calls > 0) {
        region.forks += measures.forks;
        region.visits += measures.calls;
        region.work += measures.inclusive;
        region.length += measures.forks > 0 ? measures.inclusive : 0;
        region.processes += std::exchange(last_process[path], location.process) != location.process ? 1 : 0;
      } else if (is_team_barrier(profile.region_of(path))) {
        idle[enclosing[path]] += measures.exclusive;
        // A profile cannot tell the waiting from the barrier's own cost.
        const Ticks waited =
            profile.causality ? std::min(measures.other_wait, measures.exclusive) : measures.exclusive;
        region.imbalance += waited;
        if ((lost[path] += waited) > lost[region.worst_barrier]) region.worst_barrier = path;
      } else if (is_team_lock(profile.region_of(path))) {
        idle[enclosing[path]] += measures.exclusive;
        region.locks += measures.exclusive;
        if ((lost[path] += measures.exclusive) > lost[region.worst_lock]) region.worst_lock = path;
      }
    }
  }
  std::vector<ParallelRegion> all;
  for (auto& [path, region] : regions) {
    region.path = path;
    region.work = events::elapsed(idle[path], region.work);
    if (region.forks > 0) all.push_back(region);
  }
  return all;
}

std::vector<ParallelRegion> by_region(const profile::Profile& profile,
                                      const std::vector<ParallelRegion>& paths) {
  std::vector<ParallelRegion> longest_first = paths;
  std::ranges::stable_sort(longest_first, std::greater(), &ParallelRegion::length);
  std::vector<ParallelRegion> all;
  std::map<uint32_t, size_t> places;
  for (const ParallelRegion& each : longest_first) {
    const auto [place, is_new] = places.try_emplace(profile.paths[each.path].region, all.size());
    if (is_new) {
      all.push_back(each);
      continue;
    }
    ParallelRegion& sum = all[place->second];
    sum.processes = std::max(sum.processes, each.processes);
    sum.forks += each.forks;
    sum.visits += each.visits;
    sum.length += each.length;
    sum.work += each.work;
    sum.imbalance += each.imbalance;
    sum.locks += each.locks;
  }
  return all;
}

std::optional<ThreadUse> thread_use(const profile::Profile& profile) {
  const std::vector<PathId> enclosing = enclosing_regions(profile);
  const auto is_outermost = [&](PathId path) { return enclosing[profile.paths[path].parent] == kRoot; };
  ThreadUse use;
  double length = 0;
  double work = 0;
  for (const ParallelRegion& region : parallel_regions(profile)) {
    if (!is_outermost(region.path)) continue;
    use.threads = std::max<uint64_t>(use.threads, std::lround(region.threads()));
    length += static_cast<double>(region.length);
    work += static_cast<double>(region.work);
    use.imbalance += static_cast<double>(region.imbalance);
    use.locks += static_cast<double>(region.locks);
  }
  if (use.threads < 2 || length == 0) return {};

  // For each process: the time in regions, and outside them, of the thread that has the most of the first.
  std::map<uint32_t, std::pair<Ticks, Ticks>> masters;
  const std::vector<Bound> bounds = bounds_of_paths(profile);
  for (const profile::LocationProfile& location : profile.locations) {
    std::pair<Ticks, Ticks> own;
    for (const auto& [path, measures] : location.paths) {
      if (measures.forks > 0 && is_outermost(path)) own.first += measures.inclusive;
      if (enclosing[path] == kRoot &&
          (bounds[path] == Bound::host || bounds[path] == Bound::file_io || bounds[path] == Bound::blocked))
        own.second += measures.exclusive;
    }
    if (own.first > 0) masters[location.process] = std::max(masters[location.process], own);
  }
  double serial = 0;
  for (const auto& [process, own] : masters) serial += static_cast<double>(own.second);

  const double all = static_cast<double>(use.threads) * (serial + length);
  use.serial_seconds = profile.seconds(serial) / static_cast<double>(masters.size());
  use.parallel_seconds = profile.seconds(length) / static_cast<double>(masters.size());
  use.efficiency = std::min(1.0, (serial + work) / all);
  // The threads that a smaller team leaves out are as idle as in serial code.
  double in_teams = 0;
  for (const ParallelRegion& region : parallel_regions(profile))
    in_teams += is_outermost(region.path) ? region.threads() * static_cast<double>(region.length) : 0;
  use.serial = std::max(0.0, 1 - (serial + in_teams) / all);
  use.imbalance /= all;
  use.locks /= all;
  use.overhead = std::max(0.0, 1 - use.efficiency - use.serial - use.imbalance - use.locks);
  return use;
}

}  // namespace gpuprof::analysis
