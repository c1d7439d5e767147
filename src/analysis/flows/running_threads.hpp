// Which of a team's threads are not blocked, as their blocks go by in the order of time.
#pragma once

#include <deque>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "analysis/flows/graph.hpp"

namespace gpuprof::flows {

class RunningThreads {
 public:
  struct Thread {
    uint32_t location;
    // That of its process.
    uint32_t main_thread;
  };

  explicit RunningThreads(const Graph& graph) : graph_(graph) {}

  void stop(uint32_t location, Ticks time);
  void go(Thread thread, Ticks time);
  void clear();
  bool is_running(uint32_t location) const;

  // Who has most likely ended a block, before the thread goes from it.
  std::optional<Moment> waker_of(Thread thread, Ticks start, Ticks end) const;
  // The other threads that have ended a run of a period or more in that time, and rest. None unless the last
  // did so within the last period.
  std::vector<Moment> finished_in(uint32_t poller, Ticks start, Ticks end, Ticks period) const;

 private:
  struct State {
    Ticks since = 0;
    uint32_t main_thread = 0;
    // Its last run that was longer than the time between looks.
    Ticks ran = 0;
    Ticks ran_until = 0;
  };

  const Graph& graph_;
  std::unordered_map<uint32_t, State> states_;
  // Since when, and their locations.
  std::set<std::pair<Ticks, uint32_t>, std::greater<>> running_;
  // The last first.
  std::deque<Moment> stopped_;
};

}  // namespace gpuprof::flows
