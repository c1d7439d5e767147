#include "analysis/advice/gains.hpp"

#include "analysis/flows/call_kinds.hpp"
#include "common/text.hpp"
#include "probes/abi/stamps.hpp"

namespace gpuprof::analysis::advice {
namespace {

using profile::PathId;
using profile::Profile;

// What tracing adds to a call, from docs/figures.md, and the most of a call's own time that this can be.
std::pair<double, double> cost_of_tracing(const events::Region& region, bool is_self_timed) {
  const flows::CallKind kind = flows::kind_of_call(region);
  if (is_gpu(kind) && !is_self_timed)
    return contains_any(region.name, {"Launch", "Memcpy", "Memset"}) ? std::pair(1.5e-6, 0.3)
                                                                     : std::pair(0.5e-6, 0.3);
  return {kind < flows::CallKind::other_call ? 25e-9 : 70e-9, 0.5};
}

// By path, the share of its time that it would take untraced. What another tool adds is not known.
std::vector<double> untraced_shares(const Profile& profile) {
  std::vector<double> shares(profile.paths.size(), 1);
  if (!profile.creator.starts_with("gpuprof")) return shares;
  std::vector<std::pair<uint64_t, events::Ticks>> sums(shares.size());
  for (const profile::LocationProfile& location : profile.locations) {
    for (const auto& [path, measures] : location.paths)
      sums[path].first += measures.calls, sums[path].second += measures.working();
  }
  const bool is_self_timed = std::ranges::count(profile.notes, events::kSelfTimedNote) > 0;
  for (PathId path = profile::kRoot + 1; path < shares.size(); ++path) {
    const auto [calls, ticks] = sums[path];
    if (profile.paths[path].on_gpu || ticks == 0) continue;
    const auto [seconds, most] = cost_of_tracing(profile.region_of(path), is_self_timed);
    shares[path] = profile.region_of(path).name == events::kSetUpRegion
                       ? 0
                       : 1 - std::min(most, seconds * static_cast<double>(calls) / profile.seconds(ticks));
  }
  return shares;
}

// A run cannot get shorter by more than its critical path does.
double critical_seconds(const Profile& profile, const Finding& finding) {
  if (finding.scenario) return profile.seconds(profile.length);
  double ticks = 0;
  for (const auto& [path, share] : finding.cuts)
    ticks += std::min(share, 1.0) * static_cast<double>(profile.causality->critical.in_path[path]);
  return profile.seconds(ticks);
}

}  // namespace

std::optional<double> replay_findings(const Profile& profile, std::span<Finding> findings,
                                      size_t max_replayed) {
  // Less than this share of the run is not worth a replay.
  constexpr double kLeastShare = 0.005;
  std::vector<Finding*> replayed;
  for (Finding& finding : findings) {
    if (finding.cuts.empty() && !finding.scenario) continue;
    finding.saved_seconds = std::min(critical_seconds(profile, finding), finding.most_seconds);
    if (finding.saved_seconds >= kLeastShare * profile.seconds(profile.length)) replayed.push_back(&finding);
  }
  if (replayed.empty()) return {};
  std::ranges::stable_sort(replayed, std::greater(), &Finding::saved_seconds);
  replayed.resize(std::min(replayed.size(), max_replayed));

  const std::vector<double> untraced = untraced_shares(profile);
  std::vector<Scenario> scenarios = {[&](uint32_t /*process*/, PathId path) { return untraced[path]; }};
  for (const Finding* finding : replayed) {
    scenarios.emplace_back([&untraced, finding](uint32_t process, PathId path) {
      const auto cut = finding->cuts.find(path);
      return untraced[path] * (finding->scenario            ? finding->scenario(process, path)
                               : cut != finding->cuts.end() ? std::max(0.0, 1 - cut->second)
                                                            : 1);
    });
  }
  const std::vector<double> gains = replay(profile, scenarios);
  for (size_t i = 0; i < replayed.size(); ++i)
    replayed[i]->saved_seconds = std::min(gains[i + 1] - gains[0], replayed[i]->most_seconds);
  return gains[0];
}

}  // namespace gpuprof::analysis::advice
