#pragma once

#include "analysis/flows/graph.hpp"

namespace gpuprof::flows {

// Where no member goes on before the last has come. Through it, N members need 2 N edges.
class Meeting {
 public:
  Meeting() = default;
  Meeting(Graph& graph, Moment its_last) : last(its_last), id_(graph.next_meeting()) {}

  void arrive(Graph::Log& log, Moment arrival) const {
    log.add_edge({arrival.time, last.time, arrival.location, id_});
  }

  // A member that ends before the last has come either did not need it, or has another clock.
  void leave(Graph::Log& log, uint32_t location, Ticks start, Ticks end, WaitKind kind,
             bool may_leave_early) const {
    const Dependency dependency{last, location, start, end, kind};
    if (last.time > end) {
      if (!may_leave_early) log.add(dependency);
      return;
    }
    if (location != last.location) log.add_wait(dependency);
    log.add_edge({last.time, start, id_, location});
  }

  Moment last;

 private:
  uint32_t id_ = Edge::kFirstMeeting;
};

}  // namespace gpuprof::flows
