#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "counters/papi/meter.hpp"
#include "cuda/error.hpp"
#include "cuda/range_profiler.hpp"

namespace gpuprof::counters {

// One GPU's exact counters, shared by the meters that run on it. They serve one context at a time.
// Nothing may be launched during a call. A failure is kept in the meters that it costs counts.
class RangeCounters {
 public:
  // Throws, and leaves the meter out, if it cannot be counted.
  void add(Meter& meter);
  void remove(Meter& meter);
  // Brings the meter's sum up to date.
  void collect(const Meter& meter);
  void reset(Meter& meter);

  // Whether before_work() must be called ahead of work in this context.
  bool needs_pause_for(cuda::Context context, bool is_kernel) const;
  void before_work(cuda::Context context);
  void note_kernel(cuda::Context context);
  // Whether a graph's kernels would be missed there now. The second ends the pass, and fails the counts.
  bool misses_graphs(cuda::Context context) const;
  void give_up_for_graph();
  void context_ending(cuda::Context context);

  // Whether a kernel of the driver's would be counted there now. After a pause, the next work resumes.
  bool sees_drivers_kernels(cuda::Context context) const;
  void pause_until_work();
  // The only one that needs no lock.
  void note_drivers_kernel(cuda::Context context) {
    if (context == context_) has_drivers_kernel_ = true;
  }

  bool is_running() const { return !meters_.empty(); }
  bool is_idle() const { return meters_.empty() && profiler_ != nullptr; }
  // Destroying it gives the counters back.
  std::unique_ptr<cuda::RangeProfiler> take_profiler() { return std::move(profiler_); }

 private:
  template <class Step>
  void guarded(Step step);
  void fail(bool (Meter::*is_affected)() const, const cuda::Error& error);
  bool replays() const { return configuration_.passes > 1; }
  bool is_counting() const;
  bool serves(cuda::Context context) const;
  void count_in(cuda::Context context);
  void resume();
  void pause();
  void distribute();

  std::vector<Meter*> meters_;
  std::unique_ptr<cuda::RangeProfiler> profiler_;
  std::atomic<cuda::Context> context_ = nullptr;
  // In the range that is being counted.
  std::atomic<bool> has_drivers_kernel_ = false;
  cuda::Configuration configuration_;
  size_t replayed_kernels_ = 0;
};

}  // namespace gpuprof::counters
