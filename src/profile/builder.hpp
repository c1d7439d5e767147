#pragma once

#include "analysis/flows/peers.hpp"
#include "profile/line_builder.hpp"
#include "profile/metric_builder.hpp"
#include "profile/team_builder.hpp"

namespace gpuprof::profile {

// Sums the events of one process into a profile. Its memory follows the number of call paths and locations,
// and not of events.
//
// Events come in the order of time, with threads before streams at the same time. GPU work may come late: it
// is counted exactly, but its effect on idle time and overlap is clamped, and a note says so.
class Builder {
 public:
  // The definitions may grow between calls, and regions may become throttled. Their gaps and notes are left
  // to the caller.
  explicit Builder(const events::Definitions& definitions) : draft_(definitions) {}
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  // The main thread comes before other threads, and a stream before its "overlap N" locations.
  LocationIndex add_location(const events::Location& location);
  void add(LocationIndex index, const events::Event& event);
  // Closes its open regions at the time of its last event.
  void end_location(LocationIndex index);

  // The innermost path of a thread, or that of the work which last began on a stream.
  flows::Position position(LocationIndex index) const {
    const Draft::Location& location = draft_.locations[index];
    const NodeId node = location.stack.empty()
                            ? (location.is_stream() ? gpu_.last_started(index) : location.root)
                            : location.stack.back().node;
    return {node, draft_.nodes[node].path};
  }

  // Ends every location.
  Profile take() &&;

 private:
  void pass_time(LocationIndex index, Ticks time);
  void enter(LocationIndex index, events::RegionId region, events::Attributes attributes);
  void leave(LocationIndex index, events::RegionId region, events::Attributes attributes);
  void pop(LocationIndex index, events::Attributes attributes);
  void sum_attributes(Measures& measures, uint64_t calls, Ticks time, events::Attributes attributes);
  void add_bytes(LocationIndex index, uint64_t bytes);
  void count_outside_regions();
  void take_arguments(const events::ProgramBegin& program);
  void take_sampling_from_metadata();
  void send(LocationIndex index, const events::Message& message);

  Draft draft_;
  GpuBuilder gpu_{draft_};
  MetricBuilder metrics_{draft_, gpu_};
  LineBuilder lines_{draft_};
  TeamBuilder teams_{draft_};
  Process process_;
  std::optional<events::GroupId> group_;
  flows::Peers peers_;
  std::map<uint32_t, Traffic> sent_;
};

}  // namespace gpuprof::profile
