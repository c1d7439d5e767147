#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "counters/catalogue/plan.hpp"
#include "counters/watch_sink.hpp"
#include "cuda/pm_sampler.hpp"

namespace gpuprof::counters {

// One GPU's counters over time. Any thread may call it. A failure is explained, and ends the tracks.
class CounterTracks {
 public:
  CounterTracks(uint32_t device, const RequestedMetrics& requested, WatchSink& sink);

  void resume();
  void drain();
  // Gives the counters up until resume().
  void suspend();

 private:
  template <class Step>
  void guarded(Step step);
  void drain_locked();

  const uint32_t device_;
  const std::chrono::nanoseconds period_;
  WatchSink& sink_;
  std::mutex mutex_;
  const Catalogue* catalogue_ = nullptr;
  std::optional<Turn> turn_;
  std::vector<uint32_t> ids_;
  std::unique_ptr<cuda::PmSampler> sampler_;
  std::vector<double> last_values_;
  // The host's clock beside the sink's, from when sampling first began.
  uint64_t first_time_ = 0;
  uint64_t first_ticks_ = 0;
};

// Reads one GPU's sensors on a thread of its own until `stop` is set, which must outlive the process.
void start_sensor_tracks(uint32_t device, const std::vector<cuda::Sensor>& sensors, WatchSink& sink,
                         const std::atomic<bool>& stop);

}  // namespace gpuprof::counters
