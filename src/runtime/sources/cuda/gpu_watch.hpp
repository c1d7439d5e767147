#pragma once

#include <atomic>
#include <mutex>
#include <set>

#include "common/kernel_selection.hpp"
#include "common/settings.hpp"
#include "counters/catalogue/requested_metrics.hpp"
#include "counters/probed/probed_watch.hpp"
#include "runtime/output/labels.hpp"

namespace gpuprof::runtime {

// Has the owner of the GPUs' counters measure what the settings ask for, and spools it. It must never be
// destroyed.
class GpuWatch final : counters::WatchSink {
 public:
  GpuWatch(channel::Sender& spool, Labels& labels, const Settings& settings);

  // Call it once the tracer has CUPTI's callbacks, or has found that it cannot.
  void prepare(bool has_callbacks);
  // CUDA must be initialised for these two.
  void start() {
    if (!has_started_.load(std::memory_order_acquire)) start_once();
  }
  void add_gpu(uint32_t device);
  bool is_watching() const { return is_watching_; }
  // It may wait for a counted kernel. False if nothing is being measured.
  bool poll();
  // Spools the probed counts that have come. A live profile needs them ahead of their kernels.
  void take_probed_counts() const;
  // Waits for the GPUs.
  void finish();

 private:
  bool is_recording() const override;
  bool is_label_picked() const override;
  uint64_t ticks() const override;
  void tool_time(bool begins) override;
  void explain(const std::string& text) override;
  void note(const std::string& text, uint64_t count) override { spool_.add(spool::Note{text, count}); }
  void add(const events::KernelCounts& counts) override { spool_.add(counts); }
  void add(const events::TrackSample& sample) override { spool_.add(sample); }
  void add(const events::LineCounts& counts) override { spool_.add(counts); }
  void define(const events::GpuMetric& metric) override { spool_.add(metric); }

  void start_once();
  template <class Step>
  void guarded(Step step);

  channel::Sender& spool_;
  Labels& labels_;
  counters::RequestedMetrics requested_;
  const KernelSelection selection_;
  const bool allow_replay_;
  std::optional<counters::ProbedWatch> probed_;
  std::once_flag starting_;
  std::atomic<bool> has_started_;
  std::atomic<bool> is_watching_ = false;
  std::mutex poll_mutex_;
  std::mutex mutex_;
  std::set<std::string> explained_;
};

}  // namespace gpuprof::runtime
