// What GPUPROF_METRICS and GPUPROF_SAMPLE ask of a GPU. None of this needs one.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "cuda/sensors.hpp"

namespace gpuprof::counters {

enum class Inspection { none, counters, lines, pc_sampling };

struct RequestedEvent {
  // What reports call it.
  std::string name;
  std::string event;
  // A group's member that a chip lacks is left out in silence.
  bool is_from_group = false;
};

struct RequestedMetrics {
  Inspection inspection = Inspection::none;
  std::vector<RequestedEvent> kernel_events;
  // Events and groups, which are told apart only once the program's own probes are known.
  std::vector<RequestedEvent> probed_events;
  std::vector<RequestedEvent> sampled_events;
  std::vector<cuda::Sensor> sensors;
  std::chrono::nanoseconds period = std::chrono::milliseconds(1);
  // What was asked for and cannot be had, and why.
  std::vector<std::string> refusals;

  bool empty() const {
    return inspection == Inspection::none && probed_events.empty() && sampled_events.empty() &&
           sensors.empty();
  }
};

// False for an item of GPUPROF_METRICS that is a CPU's event.
bool is_gpu_metric(std::string_view item);
RequestedMetrics parse_requested_metrics(std::span<const std::string> metrics,
                                         std::span<const std::string> tracks);

}  // namespace gpuprof::counters
