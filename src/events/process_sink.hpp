// Where the decoder puts one process's events: into an OTF2 archive, or into a profile.
#pragma once

#include <memory>

#include "events/event.hpp"
#include "events/layout.hpp"
#include "events/tables.hpp"

namespace gpuprof::events {

// A time below the last one is raised to it.
class LocationSink {
 public:
  virtual ~LocationSink() = default;

  void add(Event event) {
    event.time = advance_to(event.time);
    write(event);
  }
  // As add(), for the two that nearly all events are.
  void enter(Ticks time, RegionId region) { write_enter(advance_to(time), region); }
  void leave(Ticks time, RegionId region) { write_leave(advance_to(time), region); }
  void add_sample(Ticks time, uint32_t metric, MetricValue value) {
    add({time, MetricSample{metric, {&value, 1}}});
  }
  virtual void close() {}

  const TimeSpan& times() const { return times_; }

 protected:
  virtual void write(const Event& event) = 0;
  virtual void write_enter(Ticks time, RegionId region) { write({time, Enter{region}}); }
  virtual void write_leave(Ticks time, RegionId region) { write({time, Leave{region}}); }

 private:
  Ticks advance_to(Ticks time) {
    times_.last = std::max(times_.last, time);
    times_.first = std::min(times_.first, times_.last);
    return times_.last;
  }

  TimeSpan times_;
};

// The decoder fills `layout` and `tables`, always before an event names anything in them.
class ProcessSink {
 public:
  virtual ~ProcessSink() = default;
  virtual std::unique_ptr<LocationSink> open(LocationLayout& location) = 0;

  ProcessLayout layout;
  Tables tables;
};

}  // namespace gpuprof::events
