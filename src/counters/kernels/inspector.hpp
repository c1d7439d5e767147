#pragma once

#include <memory>
#include <string>

#include "counters/catalogue/requested_metrics.hpp"
#include "counters/watch_sink.hpp"
#include "cuda/devices.hpp"

namespace gpuprof::counters {

struct WatchedLaunch {
  cuda::Context context;
  uint32_t correlation;
  // Mangled, or "" for a graph.
  const std::string& kernel;

  bool is_graph() const { return kernel.empty(); }
};

// Measures the selected launches of one GPU, in one context at a time. Nothing else may be launched during a
// call, or between begin() and end(). Failures are exceptions.
class Inspector {
 public:
  virtual ~Inspector() = default;
  // False if it cannot measure this launch.
  virtual bool begin(const WatchedLaunch& launch) = 0;
  virtual void end(bool was_launched) = 0;
  // How many other launches may pass before it must rest.
  virtual size_t max_passed_launches() const = 0;
  // Hands over its results, and stops disturbing the GPU.
  virtual void rest() = 0;
  // The same, and gives the counters and the context up until the next begin().
  virtual void release() = 0;
};

std::unique_ptr<Inspector> count_kernels(uint32_t device, const RequestedMetrics& requested,
                                         bool allow_replay, WatchSink& sink);
std::unique_ptr<Inspector> count_lines(Inspection inspection, WatchSink& sink);

}  // namespace gpuprof::counters
