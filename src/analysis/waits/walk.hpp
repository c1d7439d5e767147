// Going back in time through a run's graph, always on what was not waiting.
#pragma once

#include <utility>

#include "analysis/flows/graph.hpp"
#include "profile/profile.hpp"

namespace gpuprof::analysis {

// The run's path of a piece, or none if it is not part of what was recorded and chosen.
class PiecePaths {
 public:
  PiecePaths(const profile::Profile& profile, const flows::Graph& graph)
      : profile_(profile), graph_(graph), is_pause_(profile.paths.size()) {
    for (profile::PathId path = 1; path < is_pause_.size(); ++path)
      is_pause_[path] = profile.region_of(path).name == events::kPauseRegion;
  }

  // For a gap, that of the work which follows it.
  std::optional<profile::PathId> of(uint32_t location, const flows::Piece& piece) const {
    if (!piece.has_path()) return {};
    const profile::PathId path = graph_.paths[graph_.locations[location].process][piece.path];
    return is_pause_[path] ? std::nullopt : std::optional(path);
  }
  // A gap's time is that of the call that launched the work.
  std::optional<profile::PathId> owner_of(uint32_t location, const flows::Piece& piece) const {
    const std::optional<profile::PathId> path = of(location, piece);
    return path && piece.is_gap ? profile_.paths[*path].parent : path;
  }

 private:
  const profile::Profile& profile_;
  const flows::Graph& graph_;
  std::vector<bool> is_pause_;
};

// Gives `take` each piece of a history between two times, the last first, with the part that lies between
// them. It stops where `take` returns false. Returns how far back it got.
template <class Take>
events::Ticks for_each_piece(flows::Series<flows::Piece>& history, events::Ticks from, events::Ticks to,
                             Take take) {
  size_t index = history.first_reaching(to);
  if (index == history.size()) {
    if (index == 0) return from;
    to = history[--index].end;
  }
  for (flows::Piece piece = history[index]; to > from; --index) {
    const flows::Piece before = index > 0 ? history[index - 1] : flows::Piece();
    const events::Ticks start = std::max(before.end, from);
    if (start < to && !take(piece, start, to)) return to;
    to = std::min(to, start);
    piece = before;
  }
  return from;
}

// From `moment` back to `until`. At each wait, `follows(location, index, wait, time)` says whether to go over
// to its source, or to pass over it. `take(location, piece, from, to)` gets the rest, and may end the walk by
// returning false. Returns how far back it got.
template <class Follows, class Take>
events::Ticks walk_back(flows::Graph& graph, flows::Moment moment, events::Ticks until, Follows follows,
                        Take take) {
  // Clocks that differ can make locations wait for each other in a ring.
  constexpr int kMaxJumps = 64;
  auto& [location, time] = moment;
  uint32_t came_from = location;
  for (int jumps = 0; time > until;) {
    flows::Graph::Location& here = graph.locations[location];
    const size_t index = here.waits.first_reaching(time);
    // A thread that starts another and then waits for it has not waited until then.
    if (index < here.waits.size() && jumps < kMaxJumps) {
      if (const flows::Wait wait = here.waits[index]; wait.start < time && wait.source != came_from) {
        if (follows(location, index, wait, time)) {
          came_from = std::exchange(location, wait.source);
          ++jumps;
        } else {
          time = wait.start;
          came_from = location;
        }
        continue;
      }
    }
    const events::Ticks floor = std::max(until, index > 0 ? here.waits[index - 1].end : 0);
    time = for_each_piece(here.history, floor, time,
                          [&](const flows::Piece& piece, events::Ticks from, events::Ticks to) {
                            return take(moment.location, piece, from, to);
                          });
    if (time > floor) return time;
    jumps = 0;
    came_from = location;
  }
  return until;
}

}  // namespace gpuprof::analysis
