#include "analysis/waits/waits.hpp"

#include <unordered_map>

#include "analysis/waits/causes.hpp"
#include "analysis/waits/critical_path.hpp"
#include "analysis/waits/walk.hpp"

namespace gpuprof::analysis {
namespace {

using events::Ticks;
using flows::WaitKind;
using profile::Measures;
using profile::PathId;
using PathWaits = std::map<std::pair<PathId, WaitKind>, profile::PathWait>;

Ticks Measures::*measure_of(WaitKind kind) {
  // The other rank of a one-sided call is late as the sender or the receiver of a message is.
  if (kind == WaitKind::late_complete) return &Measures::late_sender;
  if (kind == WaitKind::late_post || kind == WaitKind::late_target || kind == WaitKind::window_lock)
    return &Measures::late_receiver;
  if (kind == WaitKind::late_sender) return &Measures::late_sender;
  if (kind == WaitKind::late_receiver) return &Measures::late_receiver;
  return is_collective(kind) ? &Measures::collective_wait : &Measures::other_wait;
}

// A wait belongs to the call in which it began, which may be the first of many polls.
PathWaits waits_of(uint32_t index, flows::Graph::Location& location, const PiecePaths& paths,
                   const profile::Profile& profile) {
  PathWaits sums;
  for (size_t i = 0; i < location.waits.size(); ++i) {
    const flows::Wait wait = location.waits[i];
    if (!is_reported(wait.kind)) continue;
    std::optional<PathId> first;
    Ticks length = 0;
    for_each_piece(location.history, wait.start, wait.end,
                   [&](const flows::Piece& piece, Ticks from, Ticks to) {
                     if (const std::optional<PathId> path = paths.of(index, piece))
                       first = path, length += to - from;
                     return true;
                   });
    if (!first) continue;
    // A call may begin with the first unwinding of its stack.
    if (*first != profile::kRoot && profile.region_of(*first).name == events::kSetUpRegion &&
        profile.paths[*first].parent != profile::kRoot)
      first = profile.paths[*first].parent;
    profile::PathWait& sum =
        sums.try_emplace({*first, wait.kind}, profile::PathWait{*first, wait.kind}).first->second;
    ++sum.count;
    sum.ticks += length;
  }
  location.history.forget_blocks();
  location.waits.forget_blocks();
  return sums;
}

}  // namespace

void add_causality(const std::shared_ptr<flows::Graph>& graph, profile::Profile& profile) {
  profile::Causality causality{graph};
  const PiecePaths paths(profile, *graph);
  PathWaits all;
  for (uint32_t index = 0; index < graph->locations.size(); ++index) {
    const PathWaits sums = waits_of(index, graph->locations[index], paths, profile);
    if (sums.empty()) continue;
    std::unordered_map<PathId, Measures*> measures;
    for (auto& [path, each] : profile.locations[index].paths) measures.emplace(path, &each);
    for (const auto& [key, sum] : sums) {
      if (measures.contains(sum.path)) measures.at(sum.path)->*measure_of(sum.kind) += sum.ticks;
      profile::PathWait& total = all.try_emplace(key, profile::PathWait{sum.path, sum.kind}).first->second;
      total.count += sum.count;
      total.ticks += sum.ticks;
    }
  }
  for (const auto& [key, total] : all) causality.waits.push_back(total);
  causality.causes = causes_of_waits(profile, *graph);
  for (const profile::Cause& cause : causality.causes)
    profile.processes[cause.process].caused_wait += cause.ticks();
  causality.critical = critical_path(profile, *graph);
  if (graph->joins_of_pollers > 0) profile.notes.emplace_back(flows::kPollersNote);
  profile.causality = std::move(causality);
}

}  // namespace gpuprof::analysis
