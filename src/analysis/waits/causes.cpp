// Two ranks were last level when one waited for the other. Whatever the late one has done since, and the
// waiting one has not, is to blame. The late one's own waits get their share too, and pass it on in their
// turn, so the waits are taken from the last to the first.

#include "analysis/waits/causes.hpp"

#include <climits>
#include <deque>
#include <queue>
#include <unordered_map>

#include "analysis/waits/walk.hpp"

namespace gpuprof::analysis {
namespace {

using events::Ticks;
using flows::Moment;
using flows::Wait;

// Where a rank has many partners, these keep the time linear. Beyond them, only the latest part of the two
// ranks' histories is compared.
constexpr int kMaxEarlierWaits = 32;
constexpr int kMaxMpiCalls = 64;
// Of waits that end at the same tick.
constexpr int kMaxChain = 64;

struct WaitId {
  uint32_t location;
  uint64_t index;

  uint64_t key() const { return index << 28U ^ location; }
};

// What one location did, or had its GPU do, over some time.
class Activity {
 public:
  explicit Activity(size_t paths) : ticks_(paths) {}

  // Returns from when it is known.
  Ticks read(flows::Graph& graph, const PiecePaths& piece_paths, Ticks from, Moment to, int max_mpi_calls) {
    for (const profile::PathId path : paths) ticks_[path] = 0;
    paths.clear();
    waits.clear();
    waited = 0;
    return walk_back(
        graph, to, from,
        [&](uint32_t location, size_t index, const Wait& wait, Ticks time) {
          if (!is_for_rank(wait.kind))
            return graph.locations[wait.source].process == graph.locations[location].process;
          const Ticks length = time - std::max(wait.start, from);
          waits.emplace_back(WaitId{location, index}, length);
          waited += length;
          return false;
        },
        [&](uint32_t location, const flows::Piece& piece, Ticks start, Ticks end) {
          if (piece.is_in_mpi && max_mpi_calls-- == 0) return false;
          if (const std::optional<profile::PathId> path = piece_paths.owner_of(location, piece)) {
            if (ticks_[*path] == 0) paths.push_back(*path);
            ticks_[*path] += end - start;
          }
          return true;
        });
  }

  Ticks in(profile::PathId path) const { return ticks_[path]; }

  std::vector<profile::PathId> paths;
  std::vector<std::pair<WaitId, Ticks>> waits;
  Ticks waited = 0;

 private:
  std::vector<Ticks> ticks_;
};

class CauseFinder {
 public:
  CauseFinder(const profile::Profile& profile, flows::Graph& graph)
      : graph_(graph), paths_(profile, graph), path_count_(profile.paths.size()) {}

  std::vector<profile::Cause> find() && {
    std::priority_queue<std::tuple<Ticks, uint32_t, uint64_t>> next;
    const auto queue = [&](uint32_t location, uint64_t count) {
      if (const auto id = last_for_rank(location, count)) next.emplace(wait_of(*id).end, location, id->index);
    };
    for (uint32_t location = 0; location < graph_.locations.size(); ++location)
      queue(location, graph_.locations[location].waits.size());
    while (!next.empty()) {
      const auto [end, location, index] = next.top();
      next.pop();
      const WaitId id{location, index};
      const auto passed = passed_on_.extract(id.key());
      explain(id, own_length(id), passed ? passed.mapped() : 0, 0);
      queue(location, index);
    }
    std::vector<profile::Cause> causes;
    for (const auto& [key, cause] : causes_) causes.push_back(cause);
    std::ranges::sort(causes, {}, [](const profile::Cause& cause) {
      return std::tuple(-cause.ticks(), cause.process, cause.path);
    });
    return causes;
  }

 private:
  // The late rank's side, which all who wait for it in one collective share.
  struct Late {
    std::tuple<uint32_t, Ticks, Ticks, int> asked{};
    Ticks from = 0;
    Activity activity;
  };

  Wait wait_of(WaitId id) { return graph_.locations[id.location].waits[id.index]; }

  // Of a location's first `count` waits.
  std::optional<WaitId> last_for_rank(uint32_t location, uint64_t count) {
    const uint64_t after = count > 0 ? wait_of({location, count - 1}).for_ranks : 0;
    return after > 0 ? std::optional(WaitId{location, after - 1}) : std::nullopt;
  }

  double own_length(WaitId id) {
    const Wait wait = wait_of(id);
    Ticks length = 0;
    if (is_reported(wait.kind))
      for_each_piece(graph_.locations[id.location].history, wait.start, wait.end,
                     [&](const flows::Piece& piece, Ticks from, Ticks to) {
                       return length += paths_.of(id.location, piece) ? to - from : 0, true;
                     });
    return static_cast<double>(length);
  }

  // When a location last waited for `other`, or for all, if that was after `since`.
  Ticks last_level(uint32_t location, uint64_t count, std::optional<uint32_t> other, Ticks since) {
    int seen = 0;
    for (auto id = last_for_rank(location, count); id; id = last_for_rank(location, id->index)) {
      const Wait wait = wait_of(*id);
      if (wait.end <= since) break;
      if (joins_all_ranks(wait.kind) ||
          (other && (graph_.locations[wait.source].process == graph_.locations[*other].process ||
                     ++seen == kMaxEarlierWaits)))
        return wait.end;
    }
    return since;
  }

  void read_late(Late& late, WaitId id, const Wait& wait) {
    const bool is_for_all = joins_all_ranks(wait.kind);
    const Ticks since = last_level(id.location, id.index,
                                   is_for_all ? std::nullopt : std::optional(wait.source), graph_.begin);
    const int max_calls = is_for_all ? INT_MAX : kMaxMpiCalls;
    const auto asked = std::tuple(wait.source, wait.end, since, max_calls);
    if (std::exchange(late.asked, asked) == asked && is_for_all) return;
    // A wait that ends at this very tick is part of the chain, and no earlier meeting.
    const uint64_t count = graph_.locations[wait.source].waits.first_reaching(wait.end);
    const Ticks from =
        last_level(wait.source, count, is_for_all ? std::nullopt : std::optional(id.location), since);
    late.from = late.activity.read(graph_, paths_, from, {wait.source, wait.end}, max_calls);
  }

  void blame(uint32_t process, profile::PathId path, double direct, double indirect) {
    profile::Cause& cause =
        causes_.try_emplace(uint64_t{process} << 32U | path, profile::Cause{process, path}).first->second;
    cause.direct += direct;
    cause.indirect += indirect;
  }

  // NOLINTNEXTLINE(misc-no-recursion): kMaxChain bounds it.
  void explain(WaitId id, double direct, double indirect, int depth) {
    if (direct + indirect == 0) return;
    const Wait wait = wait_of(id);
    if (sides_.size() == static_cast<size_t>(depth)) sides_.push_back({.activity = Activity(path_count_)});
    Late& side = sides_[depth];
    read_late(side, id, wait);
    const Activity& late = side.activity;
    early_.read(graph_, paths_, side.from, {id.location, wait.start}, INT_MAX);

    const Ticks in_waits = events::elapsed(early_.waited, late.waited);
    Ticks excess = in_waits;
    for (const profile::PathId path : late.paths) excess += events::elapsed(early_.in(path), late.in(path));
    const uint32_t process = graph_.locations[wait.source].process;
    if (excess == 0 || depth == kMaxChain)
      return blame(process, late.paths.empty() ? profile::kRoot : late.paths.front(), direct, indirect);
    for (const profile::PathId path : late.paths) {
      const double share =
          static_cast<double>(events::elapsed(early_.in(path), late.in(path))) / static_cast<double>(excess);
      if (share > 0) blame(process, path, share * direct, share * indirect);
    }
    if (in_waits == 0) return;
    const double for_each_tick = (direct + indirect) * static_cast<double>(in_waits) /
                                 static_cast<double>(excess) / static_cast<double>(late.waited);
    for (const auto& [earlier, length] : late.waits) {
      const double cost = for_each_tick * static_cast<double>(length);
      // One that does not end earlier may have had its turn.
      if (wait_of(earlier).end >= wait.end) {
        explain(earlier, 0, cost, depth + 1);
      } else {
        passed_on_[earlier.key()] += cost;
      }
    }
  }

  flows::Graph& graph_;
  const PiecePaths paths_;
  const size_t path_count_;
  // By the depth of explain().
  std::deque<Late> sides_;
  Activity early_{path_count_};
  std::unordered_map<uint64_t, double> passed_on_;
  std::unordered_map<uint64_t, profile::Cause> causes_;
};

}  // namespace

std::vector<profile::Cause> causes_of_waits(const profile::Profile& profile, flows::Graph& graph) {
  return CauseFinder(profile, graph).find();
}

}  // namespace gpuprof::analysis
