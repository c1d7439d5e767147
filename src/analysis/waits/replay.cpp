// Edges come in the order of their sources' times. So when one is reached, all that its source has needed up
// to then is known, and each location needs only its new time and the edges that are on their way to it.

#include "analysis/waits/replay.hpp"

#include <map>
#include <queue>
#include <unordered_map>

#include "analysis/waits/walk.hpp"

namespace gpuprof::analysis {
namespace {

using events::Ticks;
using flows::Edge;

// So many scenarios share one pass. The last changes nothing.
constexpr size_t kWidth = 8;
// Since the run began.
using Times = std::array<double, kWidth>;
using Factors = Times;

void raise(Times& times, const Times& least) {
  for (size_t i = 0; i < kWidth; ++i) times[i] = std::max(times[i], least[i]);
}

class Replay {
 public:
  Replay(const profile::Profile& profile, std::span<const Scenario> scenarios, Pollers pollers)
      : graph_(*profile.causality->graph), pollers_(pollers) {
    const PiecePaths paths(profile, graph_);
    Factors unchanged{};
    unchanged.fill(1);
    factors_ = {unchanged};
    std::map<Factors, uint32_t> known = {{unchanged, 0}};
    slots_.resize(graph_.paths.size());
    for (uint32_t index = 0; index < graph_.locations.size(); ++index) {
      const uint32_t process = graph_.locations[index].process;
      runners_.push_back({.now = graph_.begin});
      for (uint32_t slot = slots_[process].size(); slot < 2 * graph_.paths[process].size(); ++slot) {
        const auto path = paths.owner_of(index, {.path = slot / 2, .is_gap = slot % 2 == 1});
        Factors factors = unchanged;
        for (size_t i = 0; path && i < scenarios.size(); ++i) factors[i] = scenarios[i](process, *path);
        const auto [entry, is_new] = known.try_emplace(factors, factors_.size());
        if (is_new) factors_.push_back(factors);
        slots_[process].push_back(entry->second);
      }
    }
  }

  Times end_of_run() {
    flows::Graph::Edges& edges = graph_.sorted_edges();
    std::vector<Edge> batch;
    for (size_t i = 0; i < edges.size(); ++i) {
      const Edge edge = edges[i];
      if (edge.bytes == Edge::kUnlessPolling && pollers_ == Pollers::stop_when_told) continue;
      if (!batch.empty() && batch.front().end != edge.end) pass(batch);
      batch.push_back(edge);
    }
    pass(batch);
    Times end{};
    for (uint32_t index = 0; index < runners_.size(); ++index) {
      if (graph_.locations[index].ends_run) raise(end, time_at(index, graph_.locations[index].end));
    }
    return end;
  }

 private:
  struct Arrival {
    // Twice the time at which it is needed. It is odd if that is just after then, as the call began.
    uint64_t due;
    Times times;

    bool operator<(const Arrival& other) const { return due > other.due; }
  };

  struct Runner {
    Ticks now;
    Times times{};
    // The first of each that does not end before `now`.
    size_t piece = 0;
    size_t wait = 0;
    std::priority_queue<Arrival> arrivals{};
    // When it was last a source.
    Ticks asked = UINT64_MAX;
  };

  // Of edges with one time, one may lead to the source of another. Then they are passed again.
  void pass(std::vector<Edge>& batch) {
    constexpr size_t kMaxRounds = 16;
    for (size_t round = 0; round < std::min(batch.size(), kMaxRounds); ++round) {
      bool was_too_late = false;
      for (const Edge& edge : batch) was_too_late |= deliver(edge, round > 0);
      if (!was_too_late) break;
    }
    for (const Edge& edge : batch) {
      if (edge.source >= Edge::kFirstMeeting) meetings_.erase(edge.source);
    }
    batch.clear();
  }

  // Returns whether it moves a time that has been used.
  bool deliver(const Edge& edge, bool is_again) {
    const Times times =
        edge.source >= Edge::kFirstMeeting ? meetings_[edge.source] : time_at(edge.source, edge.end);
    if (edge.source < Edge::kFirstMeeting) runners_[edge.source].asked = edge.end;
    if (edge.target >= Edge::kFirstMeeting) return raise(meetings_[edge.target], times), false;
    Runner& target = runners_[edge.target];
    if (edge.end <= edge.target_start) {
      // This keeps the arrivals of a location few even if it is never a source.
      if (!target.arrivals.empty() && edge.end > graph_.begin) time_at(edge.target, edge.end - 1);
      target.arrivals.push({2 * edge.target_start + 1, times});
      return false;
    }
    const Times before = time_at(edge.target, edge.end);
    raise(target.times, times);
    return target.asked == edge.end && (!is_again || before != target.times);
  }

  const Times& time_at(uint32_t index, Ticks time) {
    Runner& runner = runners_[index];
    for (; !runner.arrivals.empty() && runner.arrivals.top().due <= 2 * time; runner.arrivals.pop()) {
      run(index, runner.arrivals.top().due / 2);
      raise(runner.times, runner.arrivals.top().times);
    }
    run(index, time);
    return runner.times;
  }

  void run(uint32_t index, Ticks until) {
    Runner& runner = runners_[index];
    flows::Graph::Location& location = graph_.locations[index];
    const std::vector<uint32_t>& slots = slots_[location.process];
    while (runner.now < until) {
      const flows::Wait wait = runner.wait < location.waits.size() ? location.waits[runner.wait]
                                                                   : flows::Wait{UINT64_MAX, UINT64_MAX};
      const bool is_own_time =
          pollers_ == Pollers::need_their_time && location.seems_to_poll && wait.start > graph_.begin;
      if ((wait.source == index || is_own_time) && wait.start != UINT64_MAX) {
        ++runner.wait;
        continue;
      }
      if (wait.start <= runner.now) {
        runner.now = std::max(runner.now, std::min(wait.end, until));
        runner.wait += wait.end <= runner.now ? 1 : 0;
        continue;
      }
      for (const Ticks stop = std::min(wait.start, until); runner.now < stop;) {
        const flows::Piece piece = runner.piece < location.history.size() ? location.history[runner.piece]
                                                                          : flows::Piece{UINT64_MAX};
        const auto ticks = static_cast<double>(events::elapsed(runner.now, std::min(piece.end, stop)));
        const bool is_scaled = piece.has_path() && !piece.is_changeover;
        const Factors& factor = factors_[is_scaled ? slots[2 * piece.path + (piece.is_gap ? 1 : 0)] : 0];
        for (size_t i = 0; i < kWidth; ++i) runner.times[i] += ticks * factor[i];
        runner.now = std::max(runner.now, std::min(piece.end, stop));
        runner.piece += piece.end <= runner.now ? 1 : 0;
      }
    }
  }

  flows::Graph& graph_;
  const Pollers pollers_;
  // The distinct ones, which are few enough to stay in the cache. The first changes nothing.
  std::vector<Factors> factors_;
  // By process: the index of the factors of each of its own paths, and of a gap before it.
  std::vector<std::vector<uint32_t>> slots_;
  std::vector<Runner> runners_;
  std::unordered_map<uint32_t, Times> meetings_;
};

}  // namespace

std::vector<double> replay(const profile::Profile& profile, std::span<const Scenario> scenarios,
                           Pollers pollers) {
  const flows::Graph& graph = *profile.causality->graph;
  const auto length = static_cast<double>(graph.last_moment().time - graph.begin);
  const bool has_frames =
      std::ranges::any_of(profile.regions, [](const events::Region& region) { return is_sampled(region); });
  std::vector<double> gains;
  while (!scenarios.empty()) {
    const size_t count = std::min(scenarios.size(), kWidth - 1);
    const Times ends = Replay(profile, scenarios.first(count), pollers).end_of_run();
    // Samples may show threads as waiting for each other at once, and that time is no change's gain.
    const double unchanged = has_frames ? ends.back() : length;
    for (const double end : std::span(ends).first(count)) gains.push_back(profile.seconds(unchanged - end));
    scenarios = scenarios.subspan(count);
  }
  return gains;
}

}  // namespace gpuprof::analysis
