#include "analysis/comparison.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <tuple>

#include "analysis/elapsed_times.hpp"
#include "analysis/totals.hpp"
#include "common/text.hpp"

namespace gpuprof::analysis {
namespace {

using Kind = Change::Kind;
using profile::Profile;

constexpr size_t kRun = 0;
constexpr size_t kAllKernels = 1;

class Pairing {
 public:
  Pairing() { changes_ = {{Kind::run, "the whole run"}, {Kind::all_kernels, "all kernels"}}; }

  void add(const Profile& profile, size_t side) {
    changes_[kRun].sides.at(side) = {1, profile.seconds(profile.length), profile.seconds(profile.length)};
    // By path: the changes that it counts in.
    std::vector<size_t> paths(profile.paths.size(), kNoKey);
    std::vector<size_t> kernels = paths;
    std::vector<size_t> all_kernels = paths;
    const auto count = [&](size_t index, const profile::Measures& measures, bool is_throttled) {
      changes_[index].sides.at(side).calls += measures.calls;
      changes_[index].sides.at(side).total_seconds += profile.seconds(measures.inclusive);
      changes_[index].is_throttled |= is_throttled;
      return index;
    };
    for (const auto& [id, depth, measures] : call_tree(profile)) {
      const profile::Path& path = profile.paths[id];
      const events::Region& region = profile.regions[path.region];
      const auto parent = depth > 0 ? std::optional(paths[path.parent]) : std::nullopt;
      paths[id] = count(find({Kind::path, region.name, parent, path.on_gpu}), measures, region.is_throttled);
      changes_[paths[id]].is_sampled |= is_sampled(region);
      if (!is_kernel(region, path.on_gpu)) continue;
      kernels[id] = count(find({Kind::kernel, region.name, {}, true}), measures, region.is_throttled);
      all_kernels[id] = count(kAllKernels, measures, region.is_throttled);
    }
    if (const profile::Measures outside = outside_regions(profile); outside.inclusive > 0)
      paths[profile::kRoot] = count(find({Kind::path, kOutsideRegions}), outside, false);
    for (const std::vector<size_t>* keys : {&paths, &kernels, &all_kernels}) {
      for (const auto& [index, time] : elapsed_times(profile, *keys, &profile::Measures::inclusive))
        changes_[index].sides.at(side).seconds = time.greatest;
    }
  }

  std::vector<Change> take() && { return std::move(changes_); }

 private:
  size_t find(const Change& change) {
    const auto [entry, is_new] =
        indexes_.try_emplace({change.parent, change.kind, change.on_gpu, change.name}, changes_.size());
    if (is_new) changes_.push_back(change);
    return entry->second;
  }

  std::vector<Change> changes_;
  std::map<std::tuple<std::optional<size_t>, Kind, bool, std::string>, size_t> indexes_;
};

bool has_calls(const Profile& profile) {
  return std::ranges::any_of(call_tree(profile), [&](const PathTotal& total) {
    const events::Region& region = profile.region_of(total.path);
    return (total.measures.calls > 0 || is_sampled(region)) &&
           region.kind != events::RegionKind::artificial && !events::is_start_up(region);
  });
}

double sampling_seconds_of(const Profile& profile) {
  uint64_t longest = 0;
  for (const profile::Process& process : profile.processes)
    longest = std::max(longest, process.sampling.period_ns);
  return 1e-9 * static_cast<double>(longest);
}

// A count of samples scatters by its square root, and three times that is seldom chance.
bool may_be_chance(const Change& change, double period) {
  const auto& [before, after] = change.sides;
  return change.is_sampled &&
         after.seconds - before.seconds < 3 * std::sqrt((before.seconds + after.seconds) * period);
}

double longer_of(const Change& change) { return std::max(change.sides[0].seconds, change.sides[1].seconds); }

}  // namespace

std::optional<double> Change::percent() const {
  if (sides[0].seconds == 0) return {};
  return 100 * (sides[1].seconds - sides[0].seconds) / sides[0].seconds;
}

Comparison compare(const Profile& before, const Profile& after) {
  Pairing pairing;
  pairing.add(before, 0);
  pairing.add(after, 1);
  return {std::move(pairing).take(),
          {before.processes.size(), after.processes.size()},
          std::max(sampling_seconds_of(before), sampling_seconds_of(after)),
          {has_calls(before), has_calls(after)},
          {gaps_of(before), gaps_of(after)}};
}

// What is new has no percentage, and shows in its caller and the totals. A throttled function's time is only
// that of its first calls. The time outside every region has the process's start, and counts in the whole
// run.
std::optional<std::string> apply(const Gate& gate, Comparison& comparison) {
  // A rise of exactly the limit must not fail by rounding.
  constexpr double kRounding = 1e-9;
  size_t failures = 0;
  for (Change& change : comparison.changes) {
    const bool is_of_kernels = change.kind == Kind::kernel || change.kind == Kind::all_kernels;
    const double whole = longer_of(comparison.changes[is_of_kernels ? kAllKernels : kRun]);
    change.fails = (is_of_kernels ? gate.judges_kernels : gate.judges_paths) && !change.is_throttled &&
                   change.name != kOutsideRegions && !may_be_chance(change, comparison.sampling_seconds) &&
                   change.percent() > gate.above_percent + kRounding &&
                   100 * longer_of(change) >= gate.ignore_below_percent * whole;
    failures += change.fails ? 1 : 0;
  }
  if (failures > 0)
    return fmt::format("B takes over {}% longer than A in {}", gate.above_percent, counted(failures, "row"));
  // Else the gate would pass with nothing to go on.
  for (const size_t side : {0, 1}) {
    if (std::ranges::any_of(comparison.gaps.at(side),
                            [](const std::string& gap) { return contains(gap, "cut short"); }))
      return fmt::format("{} was cut short, so the runs cannot be judged", side == 0 ? "A" : "B");
    const auto& kernels = comparison.changes[kAllKernels].sides;
    const bool needs_kernels = !gate.judges_paths || (gate.judges_kernels && kernels[0].calls > 0);
    if (needs_kernels && kernels.at(side).calls == 0)
      return fmt::format("{} has no kernels to judge", side == 0 ? "A" : "B");
    if (!comparison.has_calls.at(side))
      return fmt::format("{} recorded no call and no kernel, so the runs cannot be judged",
                         side == 0 ? "A" : "B");
  }
  return {};
}

}  // namespace gpuprof::analysis
