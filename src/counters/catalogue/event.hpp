#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "probes/abi/stamps.hpp"

namespace gpuprof::counters {

// No such event: the name is malformed, or this machine lacks it.
class UnknownEvent : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The events exist, but cannot be counted in one pass.
class DoesNotFit : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class Source { ranges, sampling, activity, sensor, probes };

// What the sources other than the hardware counters measure.
enum class Quantity {
  kernel_launches,
  kernel_time_ns,
  bytes_host_to_device,
  bytes_device_to_host,
  bytes_device_to_device,
  energy,
  power,
  temperature,
};

struct Term {
  double weight;
  // CUPTI's full name, such as "dram__bytes_read.sum", or a quantity of the probes.
  std::string metric;
  bool operator==(const Term&) const = default;
};

struct Event {
  Source source = Source::ranges;
  // The value of a hardware or probed event is the sum of these.
  std::vector<Term> terms{};
  // A probed event that has these is a percentage of their sum.
  std::vector<Term> divisor{};
  events::CountLevel level{};
  Quantity quantity{};
  uint32_t device = 0;
  bool as_double = false;

  std::string description{};
  std::string unit{};
  // Its value for an interval is the sum of its values for the parts.
  bool is_additive = false;
  // What :stat may be, the default first.
  std::vector<std::string> stats{};

  bool uses_hardware() const { return source == Source::ranges || source == Source::sampling; }
};

}  // namespace gpuprof::counters
