#pragma once

#include <map>
#include <mutex>

#include "events/measurements.hpp"

namespace gpuprof::counters {

// Where the runtime takes what is measured for it. Any thread may call it.
class WatchSink {
 public:
  virtual ~WatchSink() = default;
  // False during a pause.
  virtual bool is_recording() const = 0;
  // The calling thread's launches have a label that GPUPROF_KERNELS picks.
  virtual bool is_label_picked() const = 0;
  virtual uint64_t ticks() const = 0;
  // The calling thread, which is the program's, works for the counters from now on, or no longer.
  virtual void tool_time(bool begins) = 0;
  // Something that was asked for is absent, or a reader should know it. The user hears of it at once.
  virtual void explain(const std::string& text) = 0;
  // Counts of one text add up.
  virtual void note(const std::string& text, uint64_t count) = 0;

  virtual void add(const events::KernelCounts& counts) = 0;
  virtual void add(const events::TrackSample& sample) = 0;
  virtual void add(const events::LineCounts& counts) = 0;

  // Defines the metric on its first use.
  uint32_t id_of(events::GpuMetric metric) {
    const std::lock_guard lock(mutex_);
    const auto [entry, is_new] = ids_.try_emplace({metric.name, metric.gathering}, ids_.size());
    metric.id = entry->second;
    if (is_new) define(metric);
    return metric.id;
  }

 private:
  virtual void define(const events::GpuMetric& metric) = 0;

  std::mutex mutex_;
  std::map<std::pair<std::string, events::Gathering>, uint32_t> ids_;
};

}  // namespace gpuprof::counters
