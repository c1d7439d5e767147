#pragma once

#include <map>
#include <span>

#include "counters/papi/meter.hpp"
#include "counters/probed/probed_counters.hpp"
#include "counters/tracks/sensor_reader.hpp"

namespace gpuprof::counters {

// Events that are started, read and stopped together, on any of the GPUs. Failures are cuda::Error.
class EventSet {
 public:
  // Throws DoesNotFit. With `allow_replay`, kernels are run once for each pass that the events need.
  EventSet(std::vector<Event> events, bool allow_replay);
  EventSet(const EventSet&) = delete;
  EventSet& operator=(const EventSet&) = delete;
  ~EventSet();

  void start();
  // For each event, since the last start or reset: the rounded value, or the bits of a double.
  void read(std::span<int64_t> values);
  void reset();
  void stop();

  size_t size() const { return events_.size(); }

 private:
  std::vector<Event> events_;
  std::map<uint32_t, Meter> meters_;
  std::vector<Meter*> running_;
  std::map<uint32_t, ProbedMeter> probed_meters_;
  std::vector<ProbedMeter*> running_probed_;
  // By the event's index.
  std::map<size_t, Formula> formulas_;
  std::map<size_t, SensorReader> sensors_;
};

// A ratio with nothing to divide by is 0 as an integer, and NaN as a double.
int64_t encode_value(long double value, bool as_double);

}  // namespace gpuprof::counters
